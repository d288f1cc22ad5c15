/** How far the Assignments in the cache may be obeyed. `held`: to start things, but not to stop or change any. */
export type Authority = 'none' | 'held' | 'full';

/** `repair`: start again what ran here before. `disturb`: stop or restart what runs. */
export type Action = 'start' | 'repair' | 'disturb';
