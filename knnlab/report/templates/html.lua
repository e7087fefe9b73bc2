-- The numbered document in the terms of template.html.

local function raw(text) return pandoc.RawInline("html", text) end
local function raw_block(text) return pandoc.RawBlock("html", text) end
local stringify = pandoc.utils.stringify
local PHONE = 40  -- Latin characters of a table's type that a narrow screen holds
local CLOSING = "，。、；：！？）”"

-- A tap on a figure enlarges it: the checkbox holds that state, so no script is needed.
local function zoomable(blocks)
  local content = pandoc.utils.blocks_to_inlines(blocks)
  return pandoc.Plain(pandoc.Inlines({ raw('<label class="zoom"><input type="checkbox"><span class="scroll">') })
    .. content .. { raw('</span><span class="hint">点按图片可放大或还原</span></label>') })
end

local function scrolling(tbl)
  local widths, total = {}, 0
  local rows = tbl.head.rows .. (#tbl.bodies > 0 and tbl.bodies[1].body or {})
  for _, row in ipairs(rows) do
    for i, cell in ipairs(row.cells) do
      widths[i] = math.max(widths[i] or 0, pandoc.layout.real_length(stringify(cell.contents)) + 3)
    end
  end
  for i, column in ipairs(tbl.colspecs) do
    total, column[2] = total + (widths[i] or 0), nil
  end
  local blocks = pandoc.Blocks({ pandoc.Div(tbl, { class = "scroll wide", tabindex = "0" }) })
  if total > PHONE then blocks:insert(raw_block('<span class="hint">← 表格较宽时可左右滑动 →</span>')) end
  return blocks
end

local function div(d)
  if d.classes:includes("place") then
    return {}
  elseif d.classes:includes("equation") then
    return pandoc.Div({ pandoc.Div(d.content, { class = "scroll" }), pandoc.Plain(d.attributes.label) },
      { class = "equation" })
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
    if this.t == "Math" then
      local before, after, kept = inlines[i - 1] or {}, inlines[i + 1] or {}, pandoc.Inlines({ this })
      if before.t == "Str" and before.text:sub(-3) == "（" then
        kept:insert(1, pandoc.Str("（"))
        inlines[i - 1] = pandoc.Str(before.text:sub(1, -4))
      end
      while after.t == "Str" and #after.text >= 3 and CLOSING:find(after.text:sub(1, 3), 1, true) do
        kept:insert(pandoc.Str(after.text:sub(1, 3)))
        after = pandoc.Str(after.text:sub(4))
        inlines[i + 1] = after
      end
      if #kept > 1 then inlines[i] = pandoc.Span(kept, { class = "together" }) end
    end
  end
  return inlines
end

local function page_title(meta)
  meta.pagetitle = pandoc.Inlines(stringify(meta.title))
  return meta
end

return { { Inlines = keep_punctuation }, { Table = scrolling, Div = div, Meta = page_title } }
