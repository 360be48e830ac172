// Keeps <main> equal to the server's copy of the page, for as long as that copy has a version.

const INTERVAL_MS = 2000;
const TIMEOUT_MS = 30000;
const AWAY = "The service is not answering. This page will catch up when it does.";

const main = document.querySelector("main");
const notice = document.querySelector("#notice");

// Editing the page in place, not replacing it, keeps the focus, the selection and every scroll.
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
  } else if (!old.hasAttribute("data-keep")) {
    updateAttributes(old, fresh);
    updateChildren(old, fresh);
  }
}

function updateAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    // Keep open whatever the reader has unfolded.
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

// A node's key among its siblings, so that it is kept when others are inserted before it.
function keyOf(node) {
  return node.id || node.dataset?.key || "";
}

function updateChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  const keys = new Set(wanted.map(keyOf));
  const known = new Map([...old.children].map((node) => [keyOf(node), node]));
  let next = old.firstChild;
  const drop = () => {
    const gone = next;
    next = next.nextSibling;
    known.delete(keyOf(gone));
    gone.remove();
  };
  for (const node of wanted) {
    const key = keyOf(node);
    const kept = key && known.get(key);
    while (next && (kept ? next !== kept : keyOf(next) && !keys.has(keyOf(next)))) drop();
    known.delete(key);
    if (next && next.nodeName === node.nodeName && keyOf(next) === key) {
      update(next, node);
      next = next.nextSibling;
    } else {
      old.insertBefore(node, next);
    }
  }
  while (next) drop();
}

function request(url, options) {
  // A relative address would inherit a token typed into the address bar, which fetch refuses.
  const address = new URL(url, location.origin);
  address.username = address.password = "";
  return fetch(address, { cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
}

function askToSignIn() {
  delete main.dataset.version;
  const next = new URLSearchParams({ next: location.pathname + location.search });
  const link = Object.assign(document.createElement("a"), { href: `${notice.dataset.signIn}?${next}` });
  link.textContent = "Sign in again";
  notice.replaceChildren("You are signed out: your token has expired or was revoked. ", link);
}

async function refresh() {
  if (!main.dataset.version) return;
  try {
    const headers = { "If-None-Match": main.dataset.version };
    const response = await request(location.href, { headers });
    if (response.status === 401 || response.status === 403) return askToSignIn();
    if (response.status !== 304) {
      // A proxy's error page must not take the place of ours.
      if (!response.ok && response.status !== 404) throw new Error(response.statusText);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const fresh = page.querySelector("main");
      if (!fresh) throw new Error("not a page of this service");
      // Ignore a late answer that arrives after the final one, or polling would start again.
      if (!main.dataset.version) return;
      document.title = page.title;
      update(main, fresh);
      document.dispatchEvent(new Event("refreshed"));
    }
    if (notice.textContent === AWAY) notice.textContent = "";
  } catch {
    notice.textContent = AWAY;
  }
}

async function poll() {
  const start = performance.now();
  if (!document.hidden) await refresh();
  // A page that is slow to build is asked for less often: the measurements may share its cores.
  const pause = Math.min(Math.max(INTERVAL_MS, 10 * (performance.now() - start)), TIMEOUT_MS);
  if (main.dataset.version) setTimeout(poll, pause);
}

async function submitInPlace(event) {
  if (!event.target.hasAttribute("data-in-place")) return;
  event.preventDefault();
  notice.textContent = "";
  try {
    const response = await request(event.target.action, { method: "POST" });
    if (response.status === 401) return askToSignIn();
    if (!response.ok) notice.textContent = (await response.json()).detail;
  } catch {
    notice.textContent = "The service did not answer. Try again.";
    return;
  }
  await refresh();
}

document.addEventListener("submit", submitInPlace);
setTimeout(poll, INTERVAL_MS);
