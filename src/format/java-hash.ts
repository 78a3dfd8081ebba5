/** Java's `String.hashCode`. Pass an earlier hash as `prefixHash` to get the hash of the two texts joined. */
export function javaHash(text: string, prefixHash = 0): number {
  let hash = prefixHash;
  for (let index = 0; index < text.length; index++) hash = (Math.imul(hash, 31) + text.charCodeAt(index)) | 0;
  return hash;
}
