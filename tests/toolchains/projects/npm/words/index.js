/** Returns the number of words in `text`. */
export const count = (text) => text.split(/\s+/).filter(Boolean).length;
