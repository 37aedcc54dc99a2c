"use strict";
// Names come from the graph, so they only ever become text nodes.

const plans = JSON.parse(document.getElementById("plans").textContent);
const byId = (id) => document.getElementById(id);
const rowHeight = 24;
const deviceColours = ["#3576d3", "#2e9e6b", "#9a5bd1", "#d6702b", "#1b9aaa", "#c2478f"];
let plan, lanes, selected = 0, matches = [], moveCursor = () => {};

function fill(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  for (const child of children) element.append(child);
  return element;
}
const html = (tag, attributes, children = []) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, children = []) =>
  fill(document.createElementNS(byId("chart").namespaceURI, tag), attributes, children);
function show(id, children) {
  byId(id).replaceChildren();
  fill(byId(id), {}, children);
}

function formatBytes(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}
const formatTime = (ms) => (ms < 1 ? `${(ms * 1e3).toFixed(1)} µs` : `${ms.toFixed(2)} ms`);
const formatShape = (tensor) => `(${(tensor.sizes ?? tensor.shape).join(", ")})`;
const formatTensor = (tensor) => `${tensor.dtype} ${formatShape(tensor)}`;
const listRanges = (each) => (each.dimensions ?? []).map(({ name, least, most }) => `${name} ${least}..${most}`);
const formatPlace = (step) => (step.from ? `${step.from} → ${step.device}` : step.device);
const isTimed = (each) => each.steps.some((step) => "ms" in step);
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
const colourOf = (device) =>
  deviceColours[Math.max(0, plan.devices.findIndex((each) => each.device === device)) % deviceColours.length];

// ---- The graph: a row for each step, whose result runs down a lane until its last reader. ----

function assignLanes(steps) {
  const readers = steps.map(() => []), busyUntil = [], of = [];
  steps.forEach((step, i) => step.after.forEach((source) => readers[source].push(i)));
  steps.forEach((step, i) => {
    const free = busyUntil.findIndex((end) => end <= i);
    of[i] = free < 0 ? busyUntil.length : free;
    busyUntil[of[i]] = readers[i].at(-1) ?? i;
  });
  const spacing = Math.min(14, 240 / Math.max(busyUntil.length, 1));
  return { readers, x: (i) => 16 + of[i] * spacing, width: 22 + busyUntil.length * spacing };
}

function drawGraph(first, end) {
  const y = (i) => (i - first + 0.5) * rowHeight, parts = [];
  plan.steps.slice(0, end).forEach((step, from) => {
    for (const to of lanes.readers[from].filter((reader) => reader >= first)) {
      const [x0, x1, bend] = [lanes.x(from), lanes.x(to), y(to) - rowHeight / 2];
      const d = `M${x0} ${y(Math.max(from, first - 2))}V${bend}Q${x0} ${y(to)} ${x1} ${y(to)}`;
      parts.push(svg("path", { d, class: [from, to].includes(selected) ? "selected" : "" }));
    }
  });
  for (let i = first; i < end; ++i) {
    const step = plan.steps[i], rx = step.implementation === "copy" ? 0 : 5;
    parts.push(svg("rect", { x: lanes.x(i) - 5, y: y(i) - 5, width: 10, height: 10, rx, fill: colourOf(step.device) }));
  }
  fill(byId("graph"), { width: lanes.width, height: (end - first) * rowHeight }, []);
  show("graph", parts);
}

function makeRow(step, i, cost, mostCost) {
  const nodes = step.nodes.join(", ") + (step.writes.length ? `  → ${step.writes.join(", ")}` : "");
  const time = "ms" in step ? formatTime(step.ms) : `${(step.flops / 1e6).toFixed(1)} MFLOP`;
  const state = `${i === selected ? "selected" : ""} ${matches.includes(i) ? "match" : ""}`;
  const row = html("div", { class: `row ${state}` }, [
    html("span", { class: "number" }, [i]),
    html("span", { class: "kernel" }, [step.name]),
    html("span", { style: `color: ${colourOf(step.device)}` }, [formatPlace(step)]),
    html("span", { class: "nodes", title: nodes }, [nodes]),
    html("span", { class: "number" }, [formatBytes(step.bytes)]),
    html("span", { class: "cost", style: `--share: ${(100 * cost(step)) / (mostCost || 1)}%` }, [time]),
  ]);
  row.onclick = () => select(i);
  return row;
}

// Only the rows in view exist, so a plan may have any length.
function drawSteps() {
  const { scrollTop, clientHeight } = byId("scroller"), timed = isTimed(plan);
  const first = Math.max(0, Math.floor(scrollTop / rowHeight) - 8);
  const end = Math.min(plan.steps.length, first + Math.ceil(clientHeight / rowHeight) + 16);
  const cost = (step) => (timed ? step.ms ?? 0 : step.flops), mostCost = largest(plan.steps.map(cost));
  byId("graph").style.top = byId("rows").style.top = `${first * rowHeight}px`;
  show("rows", plan.steps.slice(first, end).map((step, i) => makeRow(step, first + i, cost, mostCost)));
  drawGraph(first, end);
}

// ---- The arena: a buffer begins during the step that writes it, and ends during its last reader. ----

function describeBuffer(buffer) {
  const tie = "takes_over" in buffer ? `, in place of step ${plan.buffers[buffer.takes_over].first_step}'s result` : "";
  return `${formatTensor(buffer)}, ${buffer.sizes ? "up to " : ""}${formatBytes(buffer.bytes)} at offset ${buffer.offset}, ` +
    `steps ${buffer.first_step} to ${buffer.last_step}${tie}`;
}

function drawArena() {
  const arena = plan.devices[byId("device").selectedIndex], chart = byId("chart");
  if (!arena) return;
  const { width, height } = chart.getBoundingClientRect(), count = Math.max(plan.steps.length, 1);
  const [left, right, top, bottom] = [72, width - 14, 6, height - 22];
  const x = (step) => left + ((right - left) * step) / count;
  const y = (offset) => bottom - ((bottom - top) * offset) / (arena.arena_bytes || 1);
  const line = (x1, y1, x2, y2, kind = "") => svg("line", { x1, y1, x2, y2, class: kind });
  const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, [text]);

  const buffers = plan.buffers.filter((buffer) => buffer.device === arena.device), ties = [];
  const takenOver = new Set(buffers.map((buffer) => plan.buffers[buffer.takes_over]));
  const boxes = buffers.map((buffer) => {
    const isTied = "takes_over" in buffer, [upper, lower] = [y(buffer.offset + buffer.bytes), y(buffer.offset)];
    const begin = x(buffer.first_step + (isTied ? 0.5 : 0));
    const end = x(buffer.last_step + (takenOver.has(buffer) ? 0.5 : 1));
    if (isTied) ties.push(line(begin, upper, begin, lower, "tie"));
    const size = { x: begin, y: upper, width: Math.max(end - begin, 1), height: Math.max(lower - upper, 1) };
    const box = svg("rect", { ...size, class: isTied ? "tied" : "buffer" }, [svg("title", {}, [describeBuffer(buffer)])]);
    box.step = buffer.first_step;
    return box;
  });

  const axes = [line(left, bottom, right, bottom), label(left - 6, height - 6, "end", "step")];
  for (const offset of new Set([0, 1, 2, 3, 4].map((i) => (arena.arena_bytes * i) / 4)))
    axes.push(label(left - 6, y(offset) + 4, "end", formatBytes(offset)));
  for (let step = 0, stride = Math.ceil(count / 16); step < count; step += stride)
    axes.push(label(x(step + 0.5), height - 6, "middle", step));
  if (plan.forward_steps < plan.steps.length)
    axes.push(line(x(plan.forward_steps), top, x(plan.forward_steps), bottom),
      label(x(plan.forward_steps) + 4, top + 10, "start", "backward"));
  const peak = y(arena.peak_live_bytes), cursor = svg("line", { id: "cursor", y1: top, y2: bottom });
  show("chart", [boxes, ties, axes, line(left, peak, right, peak, "peak"), cursor].flat());
  byId("arena").textContent = `arena of ${formatBytes(arena.arena_bytes)}, peak live ` +
    `${formatBytes(arena.peak_live_bytes)}, ${buffers.length} buffers, ${ties.length} in place`;

  chart.onclick = (event) =>
    select(event.target.step ?? Math.floor(((event.clientX - left) / (right - left)) * count));
  moveCursor = () => {
    fill(cursor, { x1: x(selected + 0.5), x2: x(selected + 0.5) }, []);
    buffers.forEach((buffer, i) => {
      boxes[i].classList.toggle("written", buffer.first_step === selected);
      boxes[i].classList.toggle("read", buffer.first_step < selected && selected <= buffer.last_step);
    });
  };
  moveCursor();
}

// ---- The selected step. ----

function drawDetails() {
  const step = plan.steps[selected];
  if (!step) return show("details", ["This plan has no steps."]);
  const link = (i) =>
    Object.assign(html("button", {}, [`${i} ${plan.steps[i].name}`]), { onclick: () => select(i) });
  const tensor = (name) =>
    `${name}: ${formatTensor([...plan.inputs, ...plan.outputs].find((each) => each.name === name))}`;
  const facts = [`${step.implementation}, ${formatPlace(step)}`,
    `${"work" in step && !("ms" in step) ? "up to " : ""}${formatBytes(step.bytes)} read and written`];
  if (step.ms > 0)
    facts.push(`${formatTime(step.ms)}, ${(step.flops / step.ms / 1e6).toFixed(1)} GFLOP/s, ` +
      `${(step.bytes / step.ms / 1e6).toFixed(1)} GB/s`);
  if (step.blocks) facts.push(`${step.blocks} blocks of ${step.threads} threads, ${step.registers} registers`);
  const sections = {
    [`Step ${selected}`]: facts,
    "Source nodes": step.nodes,
    Reads: [...step.reads.map(tensor), ...step.after.map(link)],
    Writes: [...step.writes.map(tensor),
      ...plan.buffers.filter((buffer) => buffer.first_step === selected).map(describeBuffer)],
    "Read by": lanes.readers[selected].map(link),
  };
  const lists = Object.entries(sections).filter(([, items]) => items.length).flatMap(([title, items]) =>
    [html("h3", {}, [title]), html("ul", {}, items.map((item) => html("li", {}, [item])))]);
  show("details", [html("h2", { class: "kernel" }, [step.name]), ...lists]);
}

function select(i) {
  selected = Math.max(0, Math.min(i, plan.steps.length - 1));
  const scroller = byId("scroller"), top = selected * rowHeight;
  if (top < scroller.scrollTop || top + rowHeight > scroller.scrollTop + scroller.clientHeight)
    scroller.scrollTop = top - scroller.clientHeight / 2;
  drawSteps();
  drawDetails();
  moveCursor();
}

function search() {
  const wanted = byId("search").value.toLowerCase();
  const isMatch = (step) => [step.name, ...step.nodes].some((name) => name.toLowerCase().includes(wanted));
  matches = wanted ? plan.steps.flatMap((step, i) => (isMatch(step) ? [i] : [])) : [];
  byId("matches").textContent = wanted ? `${matches.length} found` : "";
  select(matches[0] ?? selected);
}

function openPlan() {
  plan = plans[byId("plan").selectedIndex];
  lanes = assignLanes(plan.steps);
  const totals = [`${plan.kernels} kernels`, `${plan.copies} copies`,
    `${formatBytes(plan.weights_bytes)} of weights`, ...listRanges(plan)];
  if (isTimed(plan)) totals.push(formatTime(plan.steps.reduce((sum, step) => sum + (step.ms ?? 0), 0)));
  byId("totals").textContent = totals.join(" · ");
  byId("steps").style.cssText = `height: ${plan.steps.length * rowHeight}px; --graph: ${lanes.width}px`;
  show("device", plan.devices.map((each) => html("option", {}, [each.device])));
  drawArena();
  search();
}

document.title = byId("name").textContent = plans[0].name;
show("plan", plans.map((each) => html("option", {},
  [[each.cpu, ...each.inputs.map((input) => `${input.name} ${formatShape(input)}`), ...listRanges(each)].join(" · ")])));
byId("plan").selectedIndex = Math.max(0, plans.findIndex(isTimed));
byId("plan").onchange = openPlan;
byId("device").onchange = drawArena;
byId("search").oninput = search;
byId("search").onkeydown = (event) => {
  if (event.key === "Enter" && matches.length) select(matches.find((i) => i > selected) ?? matches[0]);
};
byId("scroller").onscroll = drawSteps;
byId("scroller").onkeydown = (event) => {
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!move) return;
  event.preventDefault();
  select(selected + move);
};
window.onresize = () => [drawArena, drawSteps].forEach((draw) => draw());
openPlan();
