// A long file is served in parts, and the server never sees the #heading of an address.

function follow() {
  const anchor = decodeURIComponent(location.hash.slice(1));
  const isAsked = new URLSearchParams(location.search).get("anchor") === anchor;
  if (/^[hb]-/.test(anchor) && !isAsked && !document.getElementById(anchor)) {
    location.replace(`?${new URLSearchParams({ anchor })}${location.hash}`);
  }
}

follow();
addEventListener("hashchange", follow);
