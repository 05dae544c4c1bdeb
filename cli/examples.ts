import type { Command } from "commander";

/** For each command: what an example does, and its words after `nearhop`. */
const EXAMPLES: Readonly<Record<string, readonly (readonly [string, string])[]>> = {
  nearhop: [
    ["See which routes leave their zone. It needs no install, and changes nothing", "audit"],
    ["Check that an install works", "status"],
    ["Look up a word from a report", "explain bypassed"],
  ],
  audit: [
    ["Rank every route in the cluster", "audit"],
    ["Explain one route", "audit shop/web"],
    ["See what zone routing would save", "audit --prefer zone --traffic traffic.csv --price-per-gb 0.02"],
    ["Forecast a pull request", "audit -k overlays/prod --with-cluster -o markdown"],
    ["Compare with an earlier report", "audit --baseline before.json"],
  ],
  fix: [
    ["Print the edits for a folder of manifests", "fix -f manifests"],
    ["Add a patch for zone routing to an overlay", "fix --prefer zone -k overlays/prod --write"],
    ["Patch one route in the cluster", "fix shop/web --apply"],
  ],
  endpoints: [["See which pods each node would reach", "endpoints shop/web"]],
  trace: [
    ["Measure where requests land", "trace shop/web"],
    ["The same for another kind of route", "trace httproute/shop/web"],
    [
      "Name the address, and the header that names the pod",
      "trace shop/web --url https://shop.example.com --identify X-Served-By",
    ],
  ],
  status: [
    ["Check the install", "status"],
    ["Check it for one namespace, in a script", "status -n shop -o json"],
  ],
  explain: [
    ["List every code", "explain"],
    ["Look one up", "explain sticky-sessions"],
  ],
  revert: [
    ["List every edit that nearhop has made", "revert --dry-run"],
    ["Pause one namespace, and remove the edits there", "revert -n shop"],
  ],
  resume: [
    ["End every pause", "resume"],
    ["End that of one namespace", "resume -n shop"],
  ],
  completion: [
    ["For bash: source the file in ~/.bashrc", "completion bash > ~/.nearhop.bash"],
    ["For zsh: source the file in ~/.zshrc, after compinit", "completion zsh > ~/.nearhop.zsh"],
    ["For fish", "completion fish > ~/.config/fish/completions/nearhop.fish"],
  ],
  serve: [["Answer reviews on this machine, from files", "serve -f manifests --host 127.0.0.1"]],
  sidecar: [["Ask whether a sidecar has started", "sidecar check --port 10780"]],
  proxy: [
    [
      "As injection starts it",
      "sidecar proxy --node n1 --port 10780 --controller-port 8000 --front shop --from /account",
    ],
  ],
  filter: [
    ["As injection starts it", "sidecar filter --node n1 --port 10780 --from /account --to /filtered"],
  ],
  xds: [
    [
      "As injection starts it",
      "sidecar xds --node n1 --port 10780 --from /account --bootstrap /config/envoy.json --to /relayed --tls-ca /certs/ca.crt --tls-cert /certs/tls.crt --tls-key /certs/tls.key",
    ],
  ],
  check: [["Ask whether a sidecar has started", "sidecar check --port 10780"]],
};

export function addExamples(command: Command): void {
  const examples = EXAMPLES[command.name()]?.map(([purpose, words]) => `  # ${purpose}\n  nearhop ${words}`);
  if (examples) command.addHelpText("after", `\nExamples:\n${examples.join("\n\n")}`);
  command.commands.forEach(addExamples);
}
