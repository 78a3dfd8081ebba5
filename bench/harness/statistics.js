/** By nearest rank, so the result is always one of the values. */
export function percentile(values, fraction) {
  return Float64Array.from(values).sort()[Math.max(0, Math.ceil(fraction * values.length) - 1)];
}

export function median(values) {
  const sorted = Float64Array.from(values).sort();
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

/** How many times better Jettison's median is than RocketMQ's. Undefined unless both ran. */
export function advantage({ samples: { jettison, rocketmq }, unit }) {
  if (!jettison || !rocketmq) return undefined;
  const ratio = median(jettison) / median(rocketmq);
  return unit.endsWith("/s") ? ratio : 1 / ratio;
}
