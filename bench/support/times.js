// What a function gives for each index below a count. A loop, because it runs inside timed code and `Array.from` is slow.
export const times = (length, make) => {
  const items = [];
  for (let index = 0; index < length; index++) items.push(make(index));
  return items;
};
