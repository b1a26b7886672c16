// A browser that blocks other sites' cookies also denies storage to an embedded page.
// The frame's name then stands in for it, as that outlasts a reload. It goes with the frame.

function standIn(kind) {
  const saved = new URLSearchParams(window.name);
  const save = (values) => {
    const all = new URLSearchParams(window.name);
    all.set(kind, new URLSearchParams(values));
    window.name = all;
    return true;
  };
  const clear = () => Object.keys(storage).forEach((key) => delete storage[key]);
  const storage = new Proxy(Object.assign(Object.create({ clear }), Object.fromEntries(new URLSearchParams(saved.get(kind) ?? ""))), {
    set: (values, key, value) => Reflect.set(values, key, String(value)) && save(values),
    deleteProperty: (values, key) => delete values[key] && save(values),
  });
  return storage;
}

for (const kind of ["sessionStorage", "localStorage"]) {
  try {
    window[kind].length;
  } catch {
    Object.defineProperty(window, kind, { value: standIn(kind) });
  }
}
