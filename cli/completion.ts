// Each shell's script only asks `nearhop complete`, so it stays right when nearhop is upgraded.
import { Argument, type Command, type Option } from "commander";
import { readEntries } from "../commands/explain/manual.js";
import type { Io } from "../commands/io.js";
import { REASON_CODES, VERDICTS } from "../routing/objects/reasons.js";
import type { Define } from "./options.js";

/** Printed in place of candidates where the shell should offer its own. */
const FILES = ":files";

const SCRIPTS: Readonly<Record<string, string>> = {
  bash: `_nearhop() {
  local IFS=$'\\n'
  COMPREPLY=($(nearhop complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
  if [[ \${COMPREPLY[0]-} == ${FILES} ]]; then
    COMPREPLY=()
    compopt -o default 2>/dev/null
  fi
}
complete -F _nearhop nearhop
`,
  zsh: `#compdef nearhop
_nearhop() {
  local -a found=(\${(f)"$(nearhop complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if [[ $found[1] == ${FILES} ]]; then
    compset -P '--*='
    _files
  else
    compadd -a found
  fi
}
if [[ $funcstack[1] == _nearhop ]]; then _nearhop; else compdef _nearhop nearhop; fi
`,
  fish: `function __nearhop
    set -l current (commandline -ct)
    set -l found (nearhop complete -- (commandline -opc)[2..] "$current" 2>/dev/null)
    if test "$found[1]" = ${FILES}
        __fish_complete_path "$current"
    else
        string join \\n -- $found
    end
end
complete -c nearhop -f -a '(__nearhop)'
`,
};

export function defineCompletion(define: Define, program: Command): void {
  define("completion", "print the script that completes commands, flags and codes in a shell", () =>
    Promise.resolve((_flags, io, [shell = ""]) => print(io, SCRIPTS[shell] ?? "")),
  ).addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)));

  const complete = (_flags: never, io: Io, words: string[]): "ok" =>
    print(io, [...candidatesFor(program, words), ""].join("\n"));
  define("complete [words...]", "what those scripts run", () => Promise.resolve(complete), { hidden: true });
}

function print(io: Io, text: string): "ok" {
  io.stdout.write(text);
  return "ok";
}

/** The last of the words is the one being typed, and may be empty. */
function candidatesFor(program: Command, words: string[]): string[] {
  // bash gives the = of --flag=value as a word of its own. The other shells leave the three as one.
  const before = words.slice(0, -1).filter((word) => word !== "=");
  const current = words.at(-1)?.replace(/^=$/, "") ?? "";
  const { command, operands, awaited } = readWords(program, before);
  const [joined = "", flag] = /^(--[\w-]+)=/.exec(current) ?? [];
  const option = flag === undefined ? awaited : optionOf(command, flag);
  if (option && /<(?:file|folder|path)>/.test(option.flags)) return [FILES];

  let candidates: readonly string[];
  if (option) candidates = valuesOf(option).map((value) => joined + value);
  else if (current.startsWith("-")) candidates = flagsOf(command);
  else candidates = operands === 0 ? operandsOf(command) : [];
  return candidates.filter((candidate) => candidate.startsWith(current));
}

/** Which command the words name, how many operands it has, and which flag still waits for its value. */
function readWords(
  program: Command,
  words: string[],
): { command: Command; operands: number; awaited?: Option } {
  let command = program;
  let operands = 0;
  let awaited: Option | undefined;
  for (const word of words) {
    const subcommand = command.commands.find((each) => each.name() === word);
    if (awaited) awaited = undefined;
    else if (word.startsWith("-")) awaited = optionOf(command, word);
    else if (subcommand) command = subcommand;
    else if (word !== "help") operands++;
  }
  return { command, operands, awaited };
}

/** Only a flag that takes a value. */
function optionOf(command: Command, flag: string): Option | undefined {
  return command.options.find(({ long, short, required }) => required && [long, short].includes(flag));
}

function valuesOf(option: Option): readonly string[] {
  return option.flags.includes("<codes>")
    ? [...VERDICTS, ...REASON_CODES, "none"]
    : (option.argChoices ?? []);
}

function flagsOf(command: Command): string[] {
  return command
    .createHelp()
    .visibleOptions(command)
    .flatMap(({ long }) => long ?? []);
}

function operandsOf(command: Command): readonly string[] {
  const [operand] = command.registeredArguments;
  if (operand?.name() === "code") return [...new Set(readEntries().map(({ code }) => code))];
  const subcommands = command.createHelp().visibleCommands(command);
  return operand?.argChoices ?? subcommands.map((each) => each.name());
}
