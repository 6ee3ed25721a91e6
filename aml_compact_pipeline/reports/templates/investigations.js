// The replay of an investigation. The last step adds what was never seen.
function playReplays(replays) {
  let shown;

  function showStep(at) {
    const ended = at === shown.steps.length;
    const [, said, output] = shown.steps[at] ?? ["", "", ""];
    $("replay-step").value = at;
    $("replay-at").textContent = ended ? "At the end" : at ? `After call ${at}` : "At the start";
    [...$("replay-calls").children].forEach((button, index) => button.toggleAttribute("aria-current", index === at));
    for (const part of $("replay-graph").querySelectorAll("[data-step]")) {
      part.classList.toggle("later", Number(part.dataset.step) > at);
      part.classList.toggle("now", !ended && Number(part.dataset.step) === at);
    }
    $("replay-said").textContent = said;
    $("replay-wrote").hidden = !said;
    $("replay-output").textContent = output;
    $("replay-read").hidden = ended;
  }

  function showReplay() {
    shown = replays[$("replay-case").value];
    $("replay-summary").textContent = shown.summary.join("\n");
    $("replay-graph").innerHTML = shown.svg;
    $("replay-step").max = shown.steps.length;
    const steps = [...shown.steps, ["The end, with what was missed", "", "", true, false]];
    $("replay-calls").replaceChildren(
      ...steps.map(([call, , , ok, repeated], at) => {
        const isCall = at > 0 && at < shown.steps.length;
        const button = element("button", "", isCall ? element("code", "", `${at}. ${call}`) : call, " ");
        if (!ok || repeated) button.append(element("span", "tag warning", ok ? "repeated" : "bad call"));
        button.addEventListener("click", () => showStep(at));
        return button;
      }),
    );
    showStep(shown.steps.length);
  }

  function listCases() {
    const options = replays.map((each, index) => new Option(`${each.outcome}: ${each.truth} · ${each.case}`, index));
    $("replay-case").replaceChildren(...options.filter((_, index) => replays[index].predictor === $("replayed").value));
    showReplay();
  }

  if (!replays.length) return;
  $("replayed").append(...[...new Set(replays.map((each) => each.predictor))].map((name) => new Option(name, name)));
  $("replayed").addEventListener("input", listCases);
  $("replay-case").addEventListener("input", showReplay);
  $("replay-step").addEventListener("input", () => showStep(Number($("replay-step").value)));
  $("replay").hidden = false;
  listCases();
}

if ($("replays")) unpack($("replays").textContent).then(playReplays);
