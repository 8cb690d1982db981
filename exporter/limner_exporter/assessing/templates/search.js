// Each list of pictures shows the entries that hold every word of its search box.
for (const list of document.querySelectorAll(".picture-list")) {
  const [box, count, rest] = ["input", "output", "details"].map((tag) => list.querySelector(tag));
  const plain = (text) => text.normalize().toLowerCase();
  const entries = [...list.querySelectorAll("li")].map((item) => [item, plain(item.textContent)]);
  const total = count.value;
  box.addEventListener("input", () => {
    const words = plain(box.value).split(/\s+/).filter(Boolean);
    for (const [item, text] of entries) item.hidden = !words.every((word) => text.includes(word));
    const found = entries.filter(([item]) => !item.hidden).length;
    count.value = words.length ? `${found.toLocaleString("en")} found of ${total}` : total;
    list.classList.toggle("is-searching", words.length > 0);
    if (rest) rest.open = words.length > 0;
  });
}
