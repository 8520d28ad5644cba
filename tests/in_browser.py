"""Looking at a page, and typing into it."""

CONTRAST = """(element) => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d");
  const paint = (colour) => {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => v / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const style = getComputedStyle(element), behind = [];
  for (let up = element.parentElement; up; up = up.parentElement) behind.unshift(up);
  paint(matchMedia("(prefers-color-scheme: dark)").matches ? "#121212" : "white");
  const back = behind.map((up) => paint(getComputedStyle(up).backgroundColor)).at(-1);
  canvas.globalAlpha = style.opacity;
  const front = paint(element.textContent ? style.color : style.backgroundColor);
  return Math.max(front / back, back / front);
}"""


def contrast(tab, selector):
    return min(each.evaluate(CONTRAST) for each in tab.locator(selector).all())


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def chosen_text(tab):
    return "".join(tab.locator(".word.chosen").all_text_contents()).strip()
