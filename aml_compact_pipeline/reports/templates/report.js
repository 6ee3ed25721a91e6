"use strict";
// Answers and names are only ever set as text. The one piece of markup is our own drawing of a case.
const $ = (id) => document.getElementById(id);
const KINDS = {
  false_negative: "Missed", false_positive: "False alarm", no_answer: "No verdict",
  true_positive: "Caught", true_negative: "Cleared",
};
const STATUSES = { error: "request failed", overrun: "ran out of tokens", unparsed: "unreadable" };
const PAGE = 100;
const count = (value) => value.toLocaleString("en");
const statusOf = (error) => STATUSES[error.status] ?? error.status;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function showDiagnosis() {
  document.querySelectorAll(".diagnosis").forEach((panel, index) => {
    panel.classList.toggle("away", index !== $("diagnosed").selectedIndex);
  });
}

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// The whole graph is in view at first. At full size, it opens on the target.
function enlarge(graph, large) {
  graph.classList.toggle("large", large);
  graph.nextElementSibling.setAttribute("aria-pressed", large);
  const frame = graph.getBoundingClientRect();
  const target = graph.querySelector("[data-account]").getBoundingClientRect();
  graph.scrollBy(target.left - frame.left - frame.width / 4, target.top - frame.top - frame.height / 2);
}

function draw(graph, svg) {
  graph.innerHTML = svg;
  enlarge(graph, false);
}

// An address is #case=ID or #replay=ID, and may add &predictor=NAME. A bare #ID is a case.
const addressOf = (view, each) => `#${new URLSearchParams({ [view]: each.case, predictor: each.predictor })}`;

function addressed(view, items) {
  const asked = new URLSearchParams(location.hash.slice(1));
  const id = asked.get(view) ?? (view === "case" && location.hash.slice(1));
  const found = items.filter((each) => each.case === id);
  return found.find((each) => each.predictor === asked.get("predictor")) ?? found[0];
}

function showError(error, found, replays) {
  const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
  const truth = found.illicit ? `illicit, ${error.typology.replace("(unknown)", "typology unknown")}` : "benign";
  const said = statusOf(error) || (error.kind.endsWith("positive") ? `suspicious, ${error.said}` : "not suspicious");
  const facts = [`Truth: ${truth}`, `${error.predictor}: ${said}`];
  if (error.runs > 1) facts.push(`errs in ${error.wrong_runs} of ${error.runs} runs`);
  if (error.predictor !== $("errors").dataset.reference) {
    facts.push(`${$("errors").dataset.reference}: ${found.reference ? "flagged" : "not flagged"}`);
  }
  if (found.score !== null) facts.push(`score ${number(found.score)}`);
  if (error.weight > 1) facts.push(`stands for ${number(error.weight)} rows`);
  $("case").replaceChildren(error.case, " ", element("span", `tag ${error.kind}`, KINDS[error.kind]));
  $("facts").textContent = facts.join(" · ");
  $("link").href = addressOf("case", error);
  $("to-replay").href = addressOf("replay", error);
  $("to-replay").hidden = !replays.some((each) => each.case === error.case && each.predictor === error.predictor);
  $("whose-graph").textContent = error.svg ? "The graph that the agent saw, in its aliases" : "The case's graph";
  $("whose-text").textContent = error.svg ? "What the agent was shown" : "The case as text";
  draw($("graph"), error.svg ?? found.svg);
  $("answer").textContent = error.trace;
  $("answered").hidden = !error.trace;
  $("checked").hidden = !error.claims.length;
  $("claims").replaceChildren(
    ...error.claims.map(([text, finding]) => element("span", `tag ${finding}`, `${text}: ${finding}`)),
  );
  $("text").textContent = error.text ?? found.text;
}

function browse({ cases, errors, totals }, replays) {
  // `totals` counts every error by these, also the errors that the page does not hold.
  const counted = {
    predictor: (error) => error.predictor,
    kind: (error) => KINDS[error.kind],
    status: statusOf,
    typology: (error) => error.typology,
  };
  const filters = { ...counted, grade: (error) => error.grade };
  const passes = (tests, error) =>
    Object.entries(tests).every(([id, valueOf]) => !$(id).value || $(id).value === valueOf(error));
  for (const [id, valueOf] of Object.entries(filters)) {
    const values = [...new Set((id in counted ? totals : errors).map(valueOf))].sort();
    $(id).append(...values.filter(Boolean).map((value) => new Option(value, value)));
    $(id).parentElement.hidden = values.length < 2;
  }
  let waiting = [];

  function row(error) {
    const tag = element("span", `tag ${error.kind}`, KINDS[error.kind]);
    const typology = cases[error.case].illicit ? error.typology : "";
    const about = [element("small", "", error.case), element("small", "who", error.predictor)];
    const button = element("button", "", tag, " ", typology, ...about);
    button.addEventListener("click", () => {
      choose(button, error);
      history.replaceState(null, "", addressOf("case", error));
    });
    return button;
  }

  function choose(button, error) {
    $("list").querySelector("[aria-current]")?.removeAttribute("aria-current");
    button.setAttribute("aria-current", "true");
    $("absent").hidden = true;
    showError(error, cases[error.case], replays);
  }

  function addRows(size) {
    $("list").querySelector(".further")?.remove();
    const rows = waiting.splice(0, size).map(row);
    $("list").append(...rows);
    if (waiting.length) {
      const more = element("button", "further", `Show more (${count(waiting.length)} left)`);
      more.addEventListener("click", () => addRows(PAGE)[0].focus());
      $("list").append(more);
    }
    return rows;
  }

  function update(chosen) {
    const wanted = $("search").value.trim().toLowerCase();
    const held = errors.filter((error) => passes(counted, error));
    const all = totals.filter((each) => passes(counted, each)).reduce((sum, each) => sum + each.count, 0);
    waiting = held.filter((error) => passes(filters, error) && `${error.case} ${error.trace}`.toLowerCase().includes(wanted));
    $("matches").textContent =
      wanted || $("grade").value
        ? `${count(waiting.length)} of the ${count(held.length)} held here match, out of ${count(all)} in all`
        : `${count(held.length)} of ${count(all)} shown`;
    $("browser").hidden = !waiting.length;
    $("list").replaceChildren();
    if (!waiting.length) return;
    const at = Math.max(waiting.indexOf(chosen), 0);
    const error = waiting[at];
    const button = addRows(at + PAGE)[at];
    choose(button, error);
    $("list").scrollTop = button.offsetTop;
  }

  function follow() {
    const wanted = addressed("case", errors);
    const asked = new URLSearchParams(location.hash.slice(1));
    const id = asked.get("case") ?? (addressed("replay", replays) ? null : asked.get("replay"));
    if (wanted) {
      $("filters").reset();
      update(wanted);
      $("detail").scrollIntoView();
    } else if (id) {
      $("absent").textContent = `This page does not hold case ${id}. It holds only the cases that are listed here.`;
      $("absent").hidden = false;
      $("errors").scrollIntoView();
    }
  }

  $("filters").addEventListener("input", update);
  $("filters").addEventListener("submit", (event) => event.preventDefault());
  addEventListener("hashchange", follow);
  update();
  follow();
}

for (const graph of document.querySelectorAll(".graph")) {
  graph.nextElementSibling.addEventListener("click", () => enlarge(graph, !graph.classList.contains("large")));
}
showDiagnosis();
addEventListener("pageshow", showDiagnosis);
$("diagnosed")?.addEventListener("input", showDiagnosis);
