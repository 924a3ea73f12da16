/**
 * The fields that the user changed. Sending the others too would undo what someone else has done to them meanwhile.
 * @template {Record<string, unknown>} T
 * @param {T} before @param {T} after
 */
export function editedFields(before, after) {
  const edited = Object.entries(after).filter(
    ([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name]),
  );
  return /** @type {Partial<T>} */ (Object.fromEntries(edited));
}
