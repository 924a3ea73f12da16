// The token lives in sessionStorage, so it is gone when the tab is closed.

const KEY = "ringway-token";

/** Fires `refused` when the server wants a token other than the one held. */
export const tokenEvents = new EventTarget();

export const heldToken = () => sessionStorage.getItem(KEY);

/** @param {string} token */
export const holdToken = (token) => sessionStorage.setItem(KEY, token);

export const forgetToken = () => sessionStorage.removeItem(KEY);
