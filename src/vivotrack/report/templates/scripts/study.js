// A study's links say whose video this is after the #, since its labels can change while this page stays as it is.

import { element } from "page.js";

const given = new URLSearchParams(location.hash.slice(1));
if (given.has("row")) {
  const whose = given.get("whose") ?? "";
  document.title = `${whose} · ${document.title}`;
  element("whose").textContent = whose;
  element("study").querySelector("a").href = `../../report.html#row-${Number(given.get("row"))}`;
  element("study").hidden = false;
  element(`vessel-${given.get("vessel")}`)?.classList.add("chosen");
}
