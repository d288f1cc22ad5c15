// Both verbs of fleet set the desired state `loaded`.
export { define } from './stop.ts';
