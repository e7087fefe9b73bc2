#let sans = ("Noto Sans CJK SC", "DejaVu Sans", "STIX Two Math")
#let serif = ("Noto Serif SC", ..sans)
#let ink = rgb("#17406b")

#set document(title: [$title$])
#set text(font: serif, size: 10.5pt, lang: "zh", region: "cn", fallback: false)
#set page(margin: (x: 25mm, top: 26mm, bottom: 24mm), numbering: "1",
  header: context if here().page() > 1 { align(right, text(size: 8.5pt, fill: luma(100))[$title$]) })
#set par(justify: true, leading: 0.85em, spacing: 1.05em, first-line-indent: (amount: 2em, all: true))
// The text in a block of ours, such as a table or a quotation, is neither indented nor justified.
#show block.where(width: 100%): set par(first-line-indent: 0em, justify: false)
#set list(indent: 0.8em, marker: text(font: "DejaVu Sans", size: 0.9em, fill: ink)[•])
#set enum(indent: 0.6em)
#show strong: set text(font: sans)
// No font here has italics, so the letters are slanted.
#show emph: it => {
  show regex("[\p{Latin}\d]+|\p{Han}"): word => box(skew(ax: -12deg, word))
  it.body
}
#show link: set text(fill: ink)
#show super: it => sym.wj + it  // a citation never starts a line
#show math.equation: set text(font: ("STIX Two Math", ..serif))
#show math.equation.where(block: false): box
#show raw: set text(font: ("DejaVu Sans Mono", ..sans))
#show raw.where(block: false): set text(size: 1.08em)
#show raw.where(block: true): it => block(width: 100%, inset: 7pt, radius: 2pt,
  breakable: it.lines.len() > 22 or it.text.len() > 2000,
  fill: if it.lang != "output" { luma(247) },
  stroke: if it.lang == "output" { (left: 1.5pt + luma(200)) }, {
  show raw.line: line => if line.text.contains(regex("[!-~]{40}")) {  // it may break anywhere
    show regex("[!-~]+"): word => word.text.clusters().map(box).join()
    line
  } else { line }
  set par(leading: 0.58em)
  let is-wide = it.lang == "python" and it.lines.any(line => line.text.clusters().len() > 90)
  text(size: if it.lines.len() > 60 or is-wide { 6.8pt } else { 8pt }, it)
})
#show quote: it => block(width: 100%, fill: rgb("#fff4e0"), inset: 9pt, it.body)

#show heading: set text(font: sans, fill: ink)
#show heading: set block(above: 1.3em, below: 0.9em)
#show heading.where(level: 1): set text(size: 17pt)
#show heading.where(level: 1): set block(above: 2em, below: 1.1em)
#show heading.where(level: 2): set text(size: 12.5pt)
#show heading.where(level: 2): set block(above: 1.6em, below: 0.95em)

#set table(stroke: (_, y) => if y == 0 { (top: 0.9pt) }, inset: (x: 6pt, y: 4.6pt))
#set table.hline(stroke: 0.45pt)
#show table: it => block(stroke: (bottom: 0.9pt), it)
#show figure: set block(breakable: true)

#let caption(body, ..options) = block(inset: (x: 1.5em), ..options, {
  set par(leading: 0.7em, justify: true)
  align(left, text(size: 9pt, body))
})
#let picture(body) = block(width: 100%, breakable: false, above: 1.4em, below: 1.5em, align(center, body))
#let tabular(body) = block(width: 100%, above: 1.5em, below: 1.5em, align(center, body))
// What is wider than the text is made smaller.
#let shrunk(body) = layout(room => {
  let width = measure(body).width
  if width <= room.width { body } else { scale(room.width / width * 100%, reflow: true, box(width: width, body)) }
})
// A table of few columns can wrap its cells instead.
#let fitted(short, columns, body) = block(width: 100%, breakable: not short, above: 0.8em, below: 1.2em, {
  set par(leading: 0.6em)
  set text(size: if columns > 11 { 7.5pt } else { 9pt })
  align(center, if columns > 11 and short { shrunk(body) } else { body })
})
#let aligned(side, body) = block(width: 100%, align(side, body))
#let lead(body) = block(sticky: true, body)
#let small-code(size, body) = {
  show raw.line: set text(size: size)
  body
}
#let listing(body) = {
  show raw.line: line => box(width: 100%, grid(columns: (2.6em, 1fr), gutter: 1em,
    align(right, text(fill: luma(130), str(line.number))), line.body))
  body
}
#let horizontalrule = line(length: 100%, stroke: 0.4pt)
#let divider() = horizontalrule
#let references(body) = {
  set par(justify: false, leading: 0.7em, spacing: 0.8em, first-line-indent: 0em, hanging-indent: 2em)
  text(size: 9pt, body)
}
#let numbered(label, body) = block(width: 100%, above: 1.1em, below: 1.1em, breakable: false,
  grid(columns: (1fr, auto), align: (center + horizon, horizon), gutter: 0.5em,
    shrunk(body), label))

#let title-block = aligned(center, {
$if(logo)$
  block(below: 2em)[$logo$]
$endif$
  text(size: $if(has_cover)$24pt$else$20pt$endif$, fill: ink, strong[$title_lines$])
$if(subtitle)$
  block(text(font: sans, size: 14pt)[$subtitle$])
$endif$
  v(0.4em)
  line(length: 40%, stroke: 0.8pt + ink)
  v(0.6em)
})

$if(has_cover)$
#page(numbering: none, header: none)[
#v(1fr)
#title-block
#align(center, text(size: 12pt, grid(columns: 2, gutter: 1em, align: left,
$for(cover)$
  [$it$],
$endfor$
)))
#v(0.7fr)
$if(abstract)$
#align(center, text(size: 14pt, fill: ink, strong[摘要]))

$abstract$
$endif$

#v(1.3fr)
]
#counter(page).update(1)
$else$
#title-block
$endif$

$preface$

$if(has_contents)$
#{
  set par(leading: 0.72em)
  show outline.entry.where(level: 1): set text(font: sans, weight: "bold")
  show outline.entry.where(level: 1): set block(above: 1.15em)
  show link: set text(fill: black)
  set outline(depth: 2, indent: 1em)
  context if query(heading).filter(it => it.level <= 2).len() > 30 {
    heading(outlined: false)[目录]
    set text(size: 10pt)
    columns(2, gutter: 2.5em, outline(title: none))
    pagebreak(weak: true)
  } else { outline() }
}
$endif$

$body$
