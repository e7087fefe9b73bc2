-- The numbered document in the terms of template.html.

local function raw(text) return pandoc.RawInline("html", text) end
local function raw_block(text) return pandoc.RawBlock("html", text) end
local stringify = pandoc.utils.stringify
local LONG = 50  -- characters of TeX, which may not fit the line of a phone
local WIDEST_PINNED = 9  -- em; a wider column would hide the others on a phone
local CLOSING = "，。、；：！？）”"

-- A click on a figure enlarges it, as a popover, so no script is needed. Its box keeps its place.
local views = 0
local function zoomable(blocks)
  local content, shape = pandoc.utils.blocks_to_inlines(blocks), ""
  content:walk({ Image = function(picture)
    local size = pandoc.image.size(io.open(picture.src, "rb"):read("a"))
    local inches = tonumber((picture.attributes.width or ""):match("[%d.]+")) or size.width / size.dpi_horz
    shape = ("--width: %.2fin; aspect-ratio: %d / %d"):format(inches, size.width, size.height)
  end })
  views = views + 1
  local opening = '<span class="zoom" style="%s"><span popover id="view-%d"><button popovertarget="view-%d">'
  return pandoc.Plain(pandoc.Inlines({ raw(opening:format(shape, views, views)) })
    .. content .. { raw('</button></span></span><span class="hint">点按图片可放大</span>') })
end

-- Each cell of a table with the column that it starts in. A cell that spans rows moves those below.
local function placed_cells(rows)
  local placed, busy_until = pandoc.List(), {}
  for i, row in ipairs(rows) do
    local column = 1
    for _, cell in ipairs(row.cells) do
      while (busy_until[column] or 0) >= i do column = column + 1 end
      placed:insert({ cell = cell, column = column })
      for j = column, column + cell.col_span - 1 do busy_until[j] = i + cell.row_span - 1 end
      column = column + cell.col_span
    end
  end
  return placed
end

-- The names of the rows stay in view. In a table of two halves, the second half's take over.
local function scrolling(tbl)
  local names = math.min(2, tonumber(tbl.attributes.names) or 1)
  local cells = placed_cells(tbl.head.rows .. (#tbl.bodies > 0 and tbl.bodies[1].body or {}))
  local title = #tbl.head.rows == 1 and cells[1].cell.contents
  local offsets, first_width, second_width = { 0 }, 0, 0
  for i, one in ipairs(cells) do
    local width = one.cell.col_span == 1 and pandoc.layout.real_length(stringify(one.cell.contents)) * 0.6 or 0
    if one.column == 2 then second_width = math.max(second_width, width) end
    if one.column == 1 then
      first_width = math.max(first_width, width)
    elseif title and #title > 0 and i <= #tbl.head.rows[1].cells and one.cell.contents == title then
      offsets[one.column] = 0
    end
  end
  if first_width > WIDEST_PINNED then offsets = {} end
  if names == 2 and first_width + second_width <= WIDEST_PINNED then offsets[2] = first_width + 1.4 end  -- with its padding
  for _, one in ipairs(cells) do
    if offsets[one.column] and one.cell.col_span == 1 then
      local width = one.column == 1 and (offsets[2] or 0) > 0 and ("min-width: %.1fem; "):format(first_width) or ""
      one.cell.attr = pandoc.Attr("", { "pinned" }, { style = ("%sleft: %.1fem;"):format(width, offsets[one.column]) })
    end
  end
  for _, column in ipairs(tbl.colspecs) do column[2] = nil end
  tbl.attr = pandoc.Attr()
  return pandoc.Div(tbl, { class = "scroll", tabindex = "0" })
end

local function span(s)
  local colour = (s.attributes.colour or ""):match("^%x+$")
  return colour and pandoc.Span(s.content, { style = "color: #" .. colour }) or nil
end

local function div(d)
  if d.classes:includes("place") then
    return {}
  elseif d.classes:includes("equation") then
    return pandoc.Div({ pandoc.Div(d.content, { class = "scroll" }), pandoc.Plain(d.attributes.label) },
      { class = "equation" })
  elseif d.classes:includes("aligned") then
    return pandoc.Div(d.content, { class = d.attributes.side == "right" and "right" or "center" })
  elseif d.classes:includes("picture") then
    return { raw_block("<figure>"), zoomable(d.content), raw_block("</figure>") }
  elseif d.attributes.number then
    local words = d.content:remove().content
    local label = pandoc.Strong(d.attributes.kind .. "\u{a0}" .. d.attributes.number)
    local caption = pandoc.Plain(pandoc.Inlines({ raw("<figcaption>"), label, "\u{2003}" }) .. words
      .. { raw("</figcaption>") })
    local inside = pandoc.Blocks({ caption }) .. d.content
    if d.classes:includes("figure") then
      local described = d.content:walk({ Image = function(picture)
        picture.caption = stringify(words)
        return picture
      end })
      inside = pandoc.Blocks({ zoomable(described), caption })
    end
    return pandoc.Blocks({ raw_block('<figure id="' .. d.identifier .. '">') }) .. inside .. { raw_block("</figure>") }
  end
end

-- A browser may break a line on either side of a formula, and so part it from its punctuation.
local function keep_punctuation(inlines)
  for i, this in ipairs(inlines) do
    if this.t == "Math" and this.mathtype == "InlineMath" then
      local before, after = inlines[i - 1] or {}, inlines[i + 1] or {}
      local kept = pandoc.Inlines({ raw(#this.text > LONG and '<span class="scroll">' or "<span>"), this, raw("</span>") })
      if before.t == "Str" and before.text:sub(-3) == "（" then
        kept:insert(1, pandoc.Str("（"))
        inlines[i - 1] = pandoc.Str(before.text:sub(1, -4))
      end
      while after.t == "Str" and #after.text >= 3 and CLOSING:find(after.text:sub(1, 3), 1, true) do
        kept:insert(pandoc.Str(after.text:sub(1, 3)))
        after = pandoc.Str(after.text:sub(4))
        inlines[i + 1] = after
      end
      inlines[i] = pandoc.Span(kept, { class = "formula" })
    end
  end
  return inlines
end

-- pandoc would take the class for a language, and load all that it knows to look for it.
local function code_block(block)
  if block.attributes.folded then
    return { raw_block("<details><summary>本章代码的准备：导入与参数</summary>"), block, raw_block("</details>") }
  end
  return block.classes:includes("output") and pandoc.CodeBlock(block.text, { output = "" }) or nil
end

local function page_title(meta)
  meta.pagetitle = pandoc.Inlines(stringify(meta.title))
  return meta
end

return {
  { Inlines = keep_punctuation },
  { CodeBlock = code_block, Span = span, Table = scrolling, Div = div, Meta = page_title },
}
