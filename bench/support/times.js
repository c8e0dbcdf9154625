// What a function gives for each index below a count.
export const times = (length, make) => Array.from({ length }, (_, index) => make(index));
