export const NOTICE = '<!-- Written by `npm run generate` from the source. Edit that, not this file. -->';

export function code(text: string): string {
  return `\`${text}\``;
}

export function table(headings: readonly string[], rows: readonly (readonly string[])[]): string {
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [headings, headings.map(() => '---'), ...rows].map(line).join('\n');
}

/** Plain text, such as a command's help, in which `*` and `<` must not turn into markup. */
export function plain(text: string): string {
  return text.replace(/`[^`]*`|[*<]/g, (found) => (found.length > 1 ? found : `\\${found}`));
}

export function page(...blocks: readonly (string | readonly string[])[]): string {
  return `${[NOTICE, ...blocks.flat()].join('\n\n')}\n`;
}
