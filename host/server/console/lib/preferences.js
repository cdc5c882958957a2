// The reader's choices, which stay in this browser.

/** The first of each is the default. */
export const CHOICES = { theme: ["system", "light", "dark"], times: ["UTC", "local"] };

/** @param {keyof typeof CHOICES} name */
export function preference(name) {
  const chosen = localStorage.getItem(name);
  return chosen && CHOICES[name].includes(chosen) ? chosen : CHOICES[name][0];
}

/** @param {keyof typeof CHOICES} name */
export function chooseNext(name) {
  const choices = CHOICES[name];
  localStorage.setItem(name, choices[(choices.indexOf(preference(name)) + 1) % choices.length]);
  applyTheme();
}

export function applyTheme() {
  document.documentElement.dataset.theme = preference("theme");
}
