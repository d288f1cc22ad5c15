/** A time on the planner's monotonic clock, and on the wall clock for what is stored. */
export interface Moment {
  readonly now: number;
  readonly date: Date;
}
