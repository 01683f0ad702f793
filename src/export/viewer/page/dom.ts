type Child = Node | string | undefined | false;
type Attributes = Record<string, string | number | undefined>;

function filled<E extends Element>(element: E, attributes: Attributes, children: Child[]): E {
  for (const [name, value] of Object.entries(attributes))
    if (value !== undefined) element.setAttribute(name, `${value}`);
  for (const child of children) if (child) element.append(child);
  return element;
}

/** An element, with a class name or with attributes. Strings become text nodes, never markup. */
export function h<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, about: string | Attributes, ...children: Child[]) {
  const attributes = typeof about === "string" ? { class: about || undefined } : about;
  return filled(document.createElement(tag), attributes, children);
}

export const svg = (tag: string, attributes: Attributes, ...children: Child[]) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const icon = (name: string) =>
  svg("svg", { class: `icon ${name}-icon`, "aria-hidden": "true" }, svg("use", { href: `#icon-${name}` }));

export function button(about: string | Attributes, onClick: () => void, ...children: Child[]) {
  const element = h("button", about, ...children);
  element.type = "button";
  element.addEventListener("click", onClick);
  return element;
}

export const byId = <E extends HTMLElement = HTMLElement>(id: string) => document.getElementById(id) as E;

export const clamp = (value: number, least: number, most: number) => Math.max(least, Math.min(most, value));
