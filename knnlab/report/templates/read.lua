-- Reads the cells of source.json, each by itself, so that a fault can name its cell.
-- The result has a Div for each chapter, and in it one for each cell.

local READER = "commonmark+tex_math_dollars+pipe_tables+attributes+fenced_divs+strikeout+footnotes"
local source = pandoc.json.decode(io.open("source.json"):read("a"), false)
local stringify = pandoc.utils.stringify
local place

local function fail(problem) error("knnlab: " .. place .. ": " .. problem, 0) end
local function given(value) return value ~= nil and value ~= pandoc.json.null end

-- The HTML reader would fetch what a frame points to.
local function from_html(text)
  return pandoc.read(text:gsub("<[iI][fF][rR][aA][mM][eE]", "<span"), "html+tex_math_dollars").blocks
end

local function raw_inline(raw)
  if raw.text:lower():find("^<br") then return pandoc.LineBreak() end
  if raw.text:lower():find("^<img") then return pandoc.utils.blocks_to_inlines(from_html(raw.text)) end
  return {}
end

local function check_math(math)
  local text = math.text:gsub("\\tag%*?%s*%b{}", "")
  local converted
  local silence = pandoc.log.silence(function()
    converted = pandoc.write(pandoc.Pandoc(pandoc.Plain(pandoc.Math(math.mathtype, text))), "html",
      { html_math_method = "mathml" })
  end)
  if #silence > 0 or not converted:find("<math") then fail("this formula cannot be set: " .. math.text) end
  if math.mathtype == "InlineMath" then math.text = text end
  return math
end

local function image(picture)
  local inches = source.pictures[picture.src]
  if not inches then fail("link the picture " .. picture.src .. " as ![caption](file)") end
  local value, unit = (picture.attributes.width or ""):match("^([%d.]+)(.*)$")
  local per_inch = ({ [""] = 96, px = 96, ["%"] = 100 / 6.2, cm = 2.54, ["in"] = 1 })[unit]
  if per_inch then inches = math.min(6.2, tonumber(value) / per_inch) end
  picture.attr = pandoc.Attr("", {}, inches > 0 and { width = ("%.2fin"):format(inches) } or {})
  return picture
end

-- A formula on a line of its own gets a paragraph of its own, and so does a lone picture.
local function paragraph(block)
  local parts, run = pandoc.Blocks({}), pandoc.Inlines({})
  local function close_run()
    while #run > 0 and (run[#run].t == "SoftBreak" or run[#run].t == "Space") do run:remove() end
    if #run > 0 then parts:insert(pandoc[block.t](run)) end
    run = pandoc.Inlines({})
  end
  for _, inline in ipairs(block.content) do
    if inline.t == "Math" and inline.mathtype == "DisplayMath" then
      close_run()
      parts:insert(pandoc.Div(pandoc.Plain(inline), { class = "equation" }))
    elseif #run > 0 or (inline.t ~= "SoftBreak" and inline.t ~= "Space") then
      run:insert(inline)
    end
  end
  close_run()
  return parts
end

local function lone_picture(block)
  local picture = block.content[1]
  if #block.content ~= 1 or picture.t ~= "Image" then return nil end
  local words = stringify(picture.caption)
  if words == "" or words:find("%.%a+$") or words:lower():find("^image") or words == "alt text" then
    return pandoc.Div(pandoc.Plain(picture), { class = "picture" })
  end
  return pandoc.Div({ pandoc.Plain(picture), pandoc.Plain(picture.caption) }, { class = "figure" })
end

-- A line break between Chinese characters, or beside Chinese punctuation, is no space.
local function joined(inlines)
  local function is_chinese(inline, last)
    local text = inline and inline.t ~= "Math" and stringify(inline) or ""
    local code = text ~= "" and utf8.codepoint(text, last and utf8.offset(text, -1) or 1) or 0
    return code >= 0x2E80, (code >= 0x3000 and code <= 0x303F) or (code >= 0xFF01 and code <= 0xFF60)
  end
  local kept = pandoc.Inlines({})
  for i, inline in ipairs(inlines) do
    local before, mark_before = is_chinese(inlines[i - 1], true)
    local after, mark_after = is_chinese(inlines[i + 1], false)
    if inline.t ~= "SoftBreak" or not (mark_before or mark_after or (before and after)) then
      kept:insert(inline)
    end
  end
  return kept
end

local function read(text)
  return pandoc.read(text, READER).blocks
    :walk({ RawBlock = function(raw) return from_html(raw.text) end, RawInline = raw_inline })
    :walk({ Math = check_math, Image = image, Inlines = joined })
    :walk({ Para = paragraph, Plain = paragraph })
    :walk({
      traverse = "topdown",
      Div = function(div) if div.classes:includes("figure") then return div, false end end,
      Table = function(tbl) return tbl, false end,
      Para = function(block) return lone_picture(block), false end,
      Plain = function(block) return lone_picture(block), false end,
    })
end

-- Each chapter opens with a first-level heading: its stated title, its own, or its file's name.
local function titled(cells, chapter)
  local first, replaced
  cells:walk({ Header = function(h) first = first or h end })
  local has_own = first and first.level == 1
  if given(chapter.title) and has_own then
    return cells:walk({ Header = function(h)
      if not replaced then h.content, replaced = read(chapter.title)[1].content, true end
      return h
    end })
  end
  if not has_own then
    cells:insert(1, pandoc.Header(1, read(given(chapter.title) and chapter.title or chapter.stem)[1].content))
  end
  return cells
end

function Pandoc()
  local chapters = pandoc.Blocks({})
  for _, chapter in ipairs(source.chapters) do
    local cells = pandoc.Blocks({})
    for _, cell in ipairs(chapter.cells) do
      place = cell.place
      cells:insert(pandoc.Div(read(cell.text), { class = "cell", place = place }))
    end
    chapters:insert(pandoc.Div(titled(cells, chapter), { file = chapter.file }))
  end
  return pandoc.Pandoc(chapters)
end
