// The layer that outlines the islands, numbers them and bridges the false gaps.

const BRIDGE_WIDTHS = { joined: 3, undecided: 1 };

class IslandLayer {
  constructor(plot, rows) {
    this.islands = rows.islands;
    this.renderers = [];
    const add = (name, columns, draw) => {
      const data = Object.fromEntries(columns.map((column) => [column, []]));
      const source = new Bokeh.ColumnDataSource({ name, data });
      this.renderers.push(draw(source));
      return source;
    };
    const lines = (name, verdict, line_width, line_dash) =>
      add(name + " " + verdict, ["xs", "ys"], (source) =>
        plot.multi_line({
          xs: field("xs"),
          ys: field("ys"),
          source,
          line_color: rows.palette.verdicts[verdict],
          line_width,
          line_dash: { value: line_dash },
        }),
      );
    const dashes = (verdict) => rows.palette.dashes[verdict].map((length) => 2 * length);
    this.outlines = Object.keys(rows.palette.verdicts).map((verdict) => [
      verdict,
      lines("outlines", verdict, 1.6, dashes(verdict)),
    ]);
    this.bridges = Object.entries(BRIDGE_WIDTHS).map(([verdict, width]) => [
      verdict,
      lines("bridges", verdict, width, verdict === "joined" ? [] : dashes(verdict)),
    ]);
    this.numbers = add("island numbers", ["x", "y", "text"], (source) =>
      plot.text({
        x: field("x"),
        y: field("y"),
        text: field("text"),
        source,
        x_offset: 9,
        y_offset: -7,
        background_fill_color: "white",
        background_fill_alpha: 0.8,
        padding: 2,
        text_color: INK,
        text_font_size: "13px",
        text_font_style: "bold",
      }),
    );
  }

  draw([x, y], across, up) {
    const { verdicts, outlines, bridges, middles } = this.islands;
    const loops = outlines[[across, up].sort((a, b) => a - b)] ?? [];
    for (const [verdict, source] of this.outlines) {
      const drawn = loops.filter((_, island) => verdicts[island] === verdict).flat();
      const [xs, ys] = [0, 1].map((axis) => drawn.map((loop) => loop[axis]));
      source.data = across < up ? { xs, ys } : { xs: ys, ys: xs };
    }
    for (const [verdict, source] of this.bridges) {
      const [xs, ys] = [x, y].map((axis) =>
        bridges[verdict].map((ends) => ends.map((row) => axis[row])),
      );
      source.data = { xs, ys };
    }
    this.numbers.data = {
      x: middles.map((row) => x[row]),
      y: middles.map((row) => y[row]),
      text: middles.map((_, island) => String(island)),
    };
  }

  show(visible) {
    for (const renderer of this.renderers) renderer.visible = visible;
  }
}
