// The replay of an investigation. The last step adds what was never seen.
function playReplays(replays) {
  let shown;

  function showStep(at) {
    const ended = at === shown.steps.length;
    $("replay-step").value = at;
    $("replay-at").textContent = ended ? "At the end" : at ? `After call ${at}` : "At the start";
    [...$("replay-calls").children].forEach((step, index) => step.firstChild.setAttribute("aria-expanded", index === at));
    for (const part of $("replay-graph").querySelectorAll("[data-step]")) {
      part.classList.toggle("later", Number(part.dataset.step) > at);
      part.classList.toggle("now", !ended && Number(part.dataset.step) === at);
    }
  }

  function step([call, said, output, ok, repeated], at) {
    const isCall = at > 0 && at < shown.steps.length;
    const button = element("button", "", isCall ? element("code", "", `${at}. ${call}`) : call, " ");
    if (!ok || repeated) button.append(element("span", "tag warning", ok ? "repeated" : "bad call"));
    button.addEventListener("click", () => showStep(at));
    const texts = [["The model wrote", said], ["It was shown", output]].filter(([, text]) => text);
    const parts = texts.flatMap(([title, text]) => [element("h4", "", title), element("pre", "", text)]);
    return element("div", "", button, element("div", "step", ...parts));
  }

  function showReplay() {
    shown = replays[$("replay-case").value];
    $("replay-title").textContent = `${shown.predictor} on ${shown.case}`;
    $("replay-link").href = addressOf("replay", shown);
    $("replay-summary").textContent = shown.summary.join("\n");
    draw($("replay-graph"), shown.svg);
    $("replay-step").max = shown.steps.length;
    $("replay-calls").replaceChildren(...[...shown.steps, ["The end, with what was missed", "", "", true, false]].map(step));
    showStep(shown.steps.length);
  }

  function listCases() {
    const options = replays.map((each, index) => new Option(`${each.outcome}: ${each.truth} · ${each.case}`, index));
    $("replay-case").replaceChildren(...options.filter((_, index) => replays[index].predictor === $("replayed").value));
  }

  function follow() {
    const wanted = addressed("replay", replays);
    if (!wanted) return;
    $("replayed").value = wanted.predictor;
    listCases();
    $("replay-case").value = replays.indexOf(wanted);
    showReplay();
    $("replay").scrollIntoView();
  }

  function choose() {
    showReplay();
    history.replaceState(null, "", $("replay-link").hash);
  }

  if (!replays.length) return;
  $("replayed").append(...[...new Set(replays.map((each) => each.predictor))].map((name) => new Option(name, name)));
  $("replayed").addEventListener("input", () => (listCases(), choose()));
  $("replay-case").addEventListener("input", choose);
  $("replay-step").addEventListener("input", () => showStep(Number($("replay-step").value)));
  $("replay").hidden = false;
  listCases();
  showReplay();
  addEventListener("hashchange", follow);
  follow();
}

// The replays stand above the cases, so they take their room before the page scrolls to an addressed case.
(async () => {
  const replays = $("replays") ? await unpack($("replays").textContent) : [];
  playReplays(replays);
  browse(await unpack($("data").textContent), replays);
})();
