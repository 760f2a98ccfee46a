// Brings the page in line with a fresh copy of it, changing only what differs.
// So focus, scrolling, a selection, typed input and a playing video all survive a refresh.

// A row with an id, or a button with a command, is only ever matched with its own fresh copy.
// Matching by position would turn one job's button into another's, under a finger.
function keyOf(node) {
  return `${node.nodeName} ${node.id || node.dataset?.command || ""}`;
}

function copyAttributes(old, fresh) {
  // The visitor opens a <details>, and a button is disabled while its command is on its way.
  const own = { DETAILS: "open", BUTTON: "disabled" }[old.nodeName];
  for (const name of old.getAttributeNames()) {
    if (name !== own && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== own && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

// Returns false if the text was left as it is, because changing it would lose the selection.
function updateText(old, fresh) {
  const selection = getSelection();
  if (fresh.data.startsWith(old.data)) {
    old.appendData(fresh.data.slice(old.data.length));
  } else if (!selection.isCollapsed && selection.containsNode(old, true)) {
    return false;
  } else {
    old.data = fresh.data;
  }
  return true;
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return true;
  if (old.nodeType !== Node.ELEMENT_NODE) return updateText(old, fresh);
  copyAttributes(old, fresh);

  const unused = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((child) => [unused.get(keyOf(child))?.shift(), child]);
  for (const gone of [...unused.values()].flat()) gone.remove();

  // Moving a node takes away its focus and selection, so the others move around the one that has them.
  const isInUse = (node) => node.contains(document.activeElement) || node.contains(getSelection().anchorNode);
  let isWhole = true;
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept && (kept === next || (isInUse(kept) && follows(next, kept)))) next = kept.nextSibling;
    else old.insertBefore(kept ?? child, next);
    if (kept && !update(kept, child)) isWhole = false;
  }
  return isWhole;
}

function follows(first, second) {
  return Boolean(first && first.compareDocumentPosition(second) & Node.DOCUMENT_POSITION_FOLLOWING);
}

// Returns false if some selected text is out of date.
export function morph(old, fresh) {
  const focused = document.activeElement;
  const isWhole = update(old, fresh);
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  return isWhole;
}
