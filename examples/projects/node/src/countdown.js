import ms from "ms";

/** @type {(milliseconds: number) => string} */
export const countdown = (milliseconds) => `Launch in ${ms(milliseconds)}`;
