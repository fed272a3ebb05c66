// The map. Bokeh draws it on a plain canvas, since many browsers, remote desktops' among them,
// have no WebGL.

const INK = "#1c2430";
const FADED = "#e6e9ec";
const SUGGESTED = "#b5179e";
// Past this many rows in view an even sample is drawn, and zooming in brings back the rest.
const MAX_DRAWN_ROWS = 150000;
const REACH_PIXELS = 9;

const pointSize = (nRows) => clamp(290 / Math.sqrt(nRows), 1.8, 8);
const field = (name) => ({ field: name });

class MapView {
  constructor(rows, { onHover, onClick, onLasso }) {
    this.rows = rows;
    this.container = byId("map");
    [this.x, this.y] = rows.axes.map((axis) => rows.coordinates[axis]);
    this.size = pointSize(rows.fitted.length);
    this.magnification = 1;
    this.selected = null;
    this.picked = null;

    const handler = (execute) => [{ execute }];
    this.panTool = new Bokeh.PanTool();
    this.lassoTool = new Bokeh.LassoSelectTool({ renderers: [], continuous: false });
    const wheel = new Bokeh.WheelZoomTool({ modifiers: { ctrl: true } });
    this.plot = Bokeh.Plotting.figure({
      sizing_mode: "stretch_both",
      x_range: [0, 1],
      y_range: [0, 1],
      x_axis_type: null,
      y_axis_type: null,
      min_border: 0,
      outline_line_color: null,
      toolbar_location: null,
      tools: [this.panTool, this.lassoTool, wheel],
      active_drag: this.panTool,
      active_tap: null,
      active_scroll: wheel,
      lod_threshold: 10000,
      lod_factor: Math.ceil(Math.min(rows.fitted.length, MAX_DRAWN_ROWS) / 8000),
      js_event_callbacks: {
        tap: handler((event) => onClick(this.rowAt(event))),
        mousemove: handler((event) => onHover(this.rowAt(event), event)),
        mouseleave: handler(() => onHover(null)),
        selectiongeometry: handler(({ geometry }) => onLasso(this.rowsWithin(geometry))),
        rangesupdate: handler(() => this.viewChanged()),
      },
    });

    const styled = { fill_color: field("color"), marker: field("marker"), size: field("size") };
    const outlined = { ...styled, line_color: INK };
    this.points = this.addLayer("points", { ...styled, line_color: null });
    this.crosses = this.addLayer("crosses", {
      ...styled,
      line_color: field("color"),
      line_width: rows.fitted.length > 20000 ? 1 : 2,
    });
    if (rows.islands) this.islands = new IslandLayer(this.plot, rows);
    this.islands?.draw([this.x, this.y], ...rows.axes);
    this.rings = this.addLayer("rings", {
      size: 13,
      fill_color: null,
      line_color: INK,
      line_width: 1.3,
    });
    this.boxes = this.addLayer("boxes", {
      marker: "square",
      size: 15,
      fill_color: null,
      line_color: SUGGESTED,
      line_width: 2,
    });
    this.stars = this.addLayer("stars", {
      ...outlined,
      marker: "star",
      size: clamp(110 / Math.sqrt(rows.added.length), 9, 18),
    });

    // A selection lies on the overlay canvas, behind a veil, so the rows below are not redrawn.
    this.veil = new Bokeh.BoxAnnotation({
      level: "overlay",
      visible: false,
      fill_color: "white",
      fill_alpha: 0.7,
      line_color: null,
    });
    this.plot.renderers = [...this.plot.renderers, this.veil];
    this.spokes = new Bokeh.ColumnDataSource({ data: { x0: [], y0: [], x1: [], y1: [] } });
    const ends = { x0: field("x0"), y0: field("y0"), x1: field("x1"), y1: field("y1") };
    this.plot.segment({ ...ends, source: this.spokes, line_color: INK, line_alpha: 0.4 }).level =
      "overlay";
    this.lit = this.addLayer("lit", { ...outlined, marker: "circle", size: 9 }, "overlay");
    this.chosen = this.addLayer(
      "chosen",
      { ...outlined, marker: "circle_dot", size: 17, line_width: 2.5 },
      "overlay",
    );
  }

  addLayer(name, style, level = "glyph") {
    const source = new Bokeh.ColumnDataSource({
      name,
      data: { x: [], y: [], color: [], marker: [], size: [] },
    });
    this.plot.scatter({ x: field("x"), y: field("y"), source, ...style }).level = level;
    return source;
  }

  async show() {
    this.frame(this.rows.all);
    this.view = await Bokeh.Plotting.show(this.plot, this.container);
    let shape = this.shape();
    new ResizeObserver(() => {
      if (String(shape) !== String(this.shape())) this.zoom(1);
      shape = this.shape();
    }).observe(this.container);
    await this.view.ready;
  }

  // A hidden or collapsed frame has no size, and a range worked out from that could not recover.
  shape() {
    const { clientWidth, clientHeight } = this.container;
    return [clientWidth, clientHeight].map((pixels) => Math.max(pixels, 100));
  }

  unitsPerPixel() {
    return (this.plot.x_range.end - this.plot.x_range.start) / this.shape()[0];
  }

  // Both axes always have the same scale, so that distances can be compared by eye.
  lookAt(x, y, unitsPerPixel) {
    const [halfWidth, halfHeight] = this.shape().map((pixels) => (pixels * unitsPerPixel) / 2);
    this.plot.x_range.setv({ start: x - halfWidth, end: x + halfWidth });
    this.plot.y_range.setv({ start: y - halfHeight, end: y + halfHeight });
    this.viewChanged();
  }

  bounds(members) {
    const [[left, right], [bottom, top]] = [this.x, this.y].map((axis) => {
      let [low, high] = [Infinity, -Infinity];
      for (const row of members) {
        if (axis[row] < low) low = axis[row];
        if (axis[row] > high) high = axis[row];
      }
      return [low, high];
    });
    const [width, height] = this.shape();
    const scale = Math.max((right - left) / (width - 50), (top - bottom) / (height - 50));
    return [(left + right) / 2, (bottom + top) / 2, scale];
  }

  frame(members) {
    this.wholeScale = this.bounds(this.rows.all)[2] || 1;
    const [x, y, scale] = this.bounds(members);
    this.lookAt(x, y, scale || this.unitsPerPixel());
  }

  middle() {
    return [this.plot.x_range, this.plot.y_range].map(({ start, end }) => (start + end) / 2);
  }

  zoom(factor) {
    this.lookAt(...this.middle(), this.unitsPerPixel() / factor);
  }

  pan(rightPixels, upPixels) {
    const [[x, y], scale] = [this.middle(), this.unitsPerPixel()];
    this.lookAt(x + rightPixels * scale, y + upPixels * scale, scale);
  }

  useLasso(wanted) {
    (wanted ? this.lassoTool : this.panTool).active = true;
  }

  picture() {
    return this.view.export().canvas;
  }

  inView(row) {
    const { x_range: across, y_range: up } = this.plot;
    return (
      this.x[row] >= across.start &&
      this.x[row] <= across.end &&
      this.y[row] >= up.start &&
      this.y[row] <= up.end
    );
  }

  // Points grow as the view closes in, up to the size that they have on a small map.
  viewChanged() {
    const magnification = clamp(
      Math.round(Math.sqrt(this.wholeScale / this.unitsPerPixel()) * 2) / 2,
      1,
      8 / this.size,
    );
    const stale = magnification !== this.magnification || this.rows.placed.length > MAX_DRAWN_ROWS;
    this.magnification = magnification;
    if (stale && this.colouring) this.drawRows();
  }

  setDimensions(across, up) {
    [this.x, this.y] = [this.rows.coordinates[across], this.rows.coordinates[up]];
    this.islands?.draw([this.x, this.y], across, up);
    this.frame(this.rows.all);
    this.colour(this.colouring);
  }

  // Brings these rows to the front and fades the others; with null, none is faded.
  pick(members) {
    if (!members && !this.picked) return;
    this.picked = members && new Uint8Array(this.rows.all.length);
    for (const row of members ?? []) this.picked[row] = 1;
    this.pickedSize = members && pointSize(4 * members.length);
    this.colour(this.colouring);
  }

  colour(colouring) {
    this.colouring = colouring;
    // So that no class buries another, the styles of a mixed colouring share one layer.
    const [others, picked] = [0, 1].map(() => colouring.styles.map(() => []));
    for (const row of this.rows.placed) {
      const style = colouring.styleOf(row);
      (this.picked?.[row] ? picked : others)[colouring.mixed ? Math.min(style, 1) : style].push(
        row,
      );
    }
    const layers = [...others, ...picked].filter((layer) => layer.length);
    this.order = Uint32Array.from([].concat(...layers));
    this.drawRows();
    this.fill(this.rings, this.rows.circled);
    this.fill(this.boxes, this.rows.suggested);
    this.fill(this.stars, this.rows.added);
    this.select(this.selected);
  }

  drawRows() {
    let drawn =
      this.order.length > MAX_DRAWN_ROWS
        ? this.order.filter((row) => this.inView(row))
        : this.order;
    const stride = Math.ceil(drawn.length / MAX_DRAWN_ROWS);
    if (stride > 1) drawn = drawn.filter((_, position) => position % stride === 0);
    byId("thinned").textContent =
      stride > 1 ? `One row in ${stride} is drawn; zoom in to see them all.` : "";
    const { styles, styleOf } = this.colouring;
    const emphasised = (row) => styles[styleOf(row)].emphasised && this.picked?.[row] !== 0;
    const size = this.size * this.magnification;
    const sizeOf = (row) => (this.picked?.[row] ? Math.max(size, this.pickedSize) : size);
    const plain = drawn.filter((row) => !emphasised(row));
    this.fill(this.points, plain, { sizeOf });
    this.fill(this.crosses, drawn.filter(emphasised), { sizeOf: (row) => sizeOf(row) + 2.5 });
  }

  fill(source, members, { sizeOf = () => 0, fade = true } = {}) {
    const { styles, styleOf } = this.colouring;
    const packed = (color) => (parseInt(color.slice(1), 16) << 8) | 0xff;
    const [colors, faded] = [styles.map(({ color }) => packed(color)), packed(FADED)];
    const indices = Uint32Array.from(members, styleOf);
    source.data = {
      x: Float64Array.from(members, (row) => this.x[row]),
      y: Float64Array.from(members, (row) => this.y[row]),
      color: indices.map((index, i) =>
        fade && this.picked?.[members[i]] === 0 ? faded : colors[index],
      ),
      marker: Array.from(indices, (index) => styles[index].marker),
      size: Float32Array.from(members, sizeOf),
    };
  }

  select(row) {
    this.selected = row;
    const chosen = row === null ? [] : [row];
    const neighbors = chosen.flatMap(this.rows.neighborsOf);
    this.veil.visible = row !== null;
    this.fill(this.lit, neighbors, { fade: false });
    this.fill(this.chosen, chosen, { fade: false });
    const { x, y } = this.lit.data;
    this.spokes.data = { x0: x.map(() => this.x[row]), y0: y.map(() => this.y[row]), x1: x, y1: y };
  }

  // A row is inside a loop if a ray from it crosses the loop an odd number of times.
  rowsWithin({ x: xs, y: ys }) {
    return this.rows.all.filter((row) => {
      const [x, y] = [this.x[row], this.y[row]];
      let inside = false;
      for (let i = 0, j = xs.length - 1; i < xs.length; j = i++) {
        if (ys[i] > y === ys[j] > y) continue;
        if (x < xs[i] + ((y - ys[i]) * (xs[j] - xs[i])) / (ys[j] - ys[i])) inside = !inside;
      }
      return inside;
    });
  }

  // Marked rows are drawn large and on top, so within their outline they win over nearer ones.
  rowAt({ x, y }) {
    const nearest = (members, pixels) => {
      let [found, least] = [null, (pixels * this.unitsPerPixel()) ** 2];
      for (const row of members) {
        const square = (this.x[row] - x) ** 2 + (this.y[row] - y) ** 2;
        if (square <= least) [found, least] = [row, square];
      }
      return found;
    };
    const lit =
      this.selected === null ? [] : [this.selected, ...this.rows.neighborsOf(this.selected)];
    return (
      nearest([...lit, ...this.rows.circled, ...this.rows.suggested, ...this.rows.added], 4) ??
      nearest(this.order, REACH_PIXELS)
    );
  }
}
