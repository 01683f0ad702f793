type DomChild = Node | string | undefined | false;
type DomProps = Record<string, string | number | undefined>;

function filled<E extends Element>(element: E, attributes: DomProps, children: DomChild[]): E {
  for (const [name, value] of Object.entries(attributes))
    if (value !== undefined) element.setAttribute(name, `${value}`);
  for (const child of children) if (child) element.append(child);
  return element;
}

/** An element, with a class name or with attributes. Strings become text nodes, never markup. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  props: string | DomProps,
  ...children: DomChild[]
) {
  const attributes = typeof props === "string" ? { class: props || undefined } : props;
  return filled(document.createElement(tag), attributes, children);
}

export const svg = (tag: string, attributes: DomProps, ...children: DomChild[]) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const icon = (name: string) =>
  svg("svg", { class: `icon ${name}-icon`, "aria-hidden": "true" }, svg("use", { href: `#icon-${name}` }));

export function button(props: string | DomProps, onClick: () => void, ...children: DomChild[]) {
  const element = h("button", props, ...children);
  element.type = "button";
  element.addEventListener("click", onClick);
  return element;
}

export const byId = <E extends HTMLElement = HTMLElement>(id: string) => document.getElementById(id) as E;

export const clamp = (value: number, min: number, max: number) => Math.max(min, Math.min(max, value));
