"use strict";
// Answers and names are only ever set as text. The one piece of markup is our own drawing of a case.
const $ = (id) => document.getElementById(id);
const KINDS = { false_negative: "Missed", false_positive: "False alarm", no_answer: "No verdict" };
const PAGE = 100;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function showDiagnosis() {
  document.querySelectorAll(".diagnosis").forEach((panel, index) => {
    panel.hidden = index !== $("diagnosed").selectedIndex;
  });
}

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function showError(error, found) {
  const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
  const truth = found.illicit ? `illicit, ${found.typology ?? "typology unknown"}` : "benign";
  const said = error.status || (error.kind === "false_positive" ? `suspicious, ${error.said}` : "not suspicious");
  const facts = [`Truth: ${truth}`, `${error.predictor}: ${said}`];
  if (error.runs > 1) facts.push(`errs in ${error.wrong_runs} of ${error.runs} runs`);
  if (error.predictor !== $("errors").dataset.reference) {
    facts.push(`${$("errors").dataset.reference}: ${found.reference ? "flagged" : "not flagged"}`);
  }
  if (found.score !== null) facts.push(`score ${number(found.score)}`);
  if (found.weight > 1) facts.push(`stands for ${number(found.weight)} rows`);
  $("case").replaceChildren(error.case, " ", element("span", `tag ${error.kind}`, KINDS[error.kind]));
  $("facts").textContent = facts.join(" · ");
  $("graph").innerHTML = found.svg;
  $("graph").scrollLeft = ($("graph").scrollWidth - $("graph").clientWidth) / 2;
  $("answer").textContent = error.trace;
  $("answered").hidden = !error.trace;
  $("checked").hidden = !error.claims.length;
  $("claims").replaceChildren(
    ...error.claims.map(([text, finding]) => element("span", `tag ${finding}`, `${text}: ${finding}`)),
  );
  $("text").textContent = found.text;
}

function browse({ cases, errors }) {
  const filters = {
    predictor: (error) => error.predictor,
    kind: (error) => KINDS[error.kind],
    typology: ({ case: id }) => cases[id].typology ?? (cases[id].illicit ? "(unknown)" : "(benign)"),
    grade: (error) => error.grade,
  };
  for (const [id, valueOf] of Object.entries(filters)) {
    const values = [...new Set(errors.map(valueOf))].filter(Boolean).sort();
    $(id).append(...values.map((value) => new Option(value, value)));
    $(id).parentElement.hidden = values.length < 2;
  }

  function row(error) {
    const tag = element("span", `tag ${error.kind}`, KINDS[error.kind]);
    const about = element("small", "", `${error.predictor} · ${error.case}`);
    const button = element("button", "", tag, " ", cases[error.case].typology ?? "", about);
    button.addEventListener("click", () => {
      $("list").querySelector("[aria-current]")?.removeAttribute("aria-current");
      button.setAttribute("aria-current", "true");
      showError(error, cases[error.case]);
    });
    return button;
  }

  function addRows(rest) {
    $("list").append(...rest.slice(0, PAGE).map(row));
    if (rest.length <= PAGE) return;
    const more = element("button", "", `Show more (${(rest.length - PAGE).toLocaleString("en")} left)`);
    more.addEventListener("click", () => {
      more.remove();
      addRows(rest.slice(PAGE));
    });
    $("list").append(more);
  }

  function update() {
    const wanted = $("search").value.trim().toLowerCase();
    const matching = errors.filter(
      (error) =>
        Object.entries(filters).every(([id, valueOf]) => !$(id).value || $(id).value === valueOf(error)) &&
        `${error.case} ${error.trace}`.toLowerCase().includes(wanted),
    );
    $("matches").textContent = `${matching.length.toLocaleString("en")} of ${errors.length.toLocaleString("en")} errors`;
    $("browser").hidden = !matching.length;
    $("list").replaceChildren();
    addRows(matching);
    $("list").firstChild?.click();
  }

  $("filters").addEventListener("input", update);
  update();
}

showDiagnosis();
$("diagnosed").addEventListener("input", showDiagnosis);
unpack($("data").textContent).then(browse);
