-- Reads the cells of source.json, each by itself, so that a fault can name its cell.
-- The result has a Div for each chapter, and in it one for each cell.

local source = pandoc.json.decode(io.open("source.json"):read("a"), false)
local faults = io.open("faults", "w")
local stringify = pandoc.utils.stringify
local LOOKS = { strong = pandoc.Strong, em = pandoc.Emph, u = pandoc.Underline, del = pandoc.Strikeout }
local TAG = "\\tag%*?%s*%b{}"
local WIDE = 3.1  -- inches: half a line
local place

local function can_be_set(tex)
  local page = pandoc.Pandoc(pandoc.Plain(pandoc.Math("DisplayMath", tex)))
  local converted
  local complaints = pandoc.log.silence(function()
    converted = pandoc.write(page, "html", { html_math_method = "mathml" })
  end)
  return #complaints == 0 and converted:find("<math") ~= nil
end

-- What pandoc's TeX lacks, such as \over, it may still read from MathML.
local function from_mathml(mathml)
  local tex
  pandoc.read(mathml, "html"):walk({ Math = function(math) tex = math.text end })
  return tex and tex:gsub("\\left\\|", "\\left\\Vert "):gsub("\\right\\|", "\\right\\Vert ")
end

local function formula(given)
  local tex, is_display = given.tex:gsub(TAG, ""), given.display == "yes"
  if not tex:find("[^%s{}]") then return {} end  -- it only defined macros
  if not can_be_set(tex) then tex = from_mathml(given.mathml or "") end
  if not tex or not can_be_set(tex) then
    local text = place .. ": this formula cannot be set, and is printed as written: " .. given.written
    faults:write(pandoc.json.encode({ text = text, dead = false }), "\n"):flush()
    return pandoc.Code(given.written)
  end
  if is_display then return pandoc.Math("DisplayMath", tex .. (given.tex:match(TAG) or "")) end
  return pandoc.Math("InlineMath", tex)
end

local function span(s)
  if s.attributes.tex then return formula(s.attributes) end
  if LOOKS[s.attributes.look] then return LOOKS[s.attributes.look](s.content) end
  if s.attributes.look == "mark" then return pandoc.Span(s.content, { class = "mark" }) end
end

local function image(picture)
  local inches = picture.attributes.inches
  picture.attr = pandoc.Attr("", {}, inches and { width = inches .. "in" } or {})
  return picture
end

local function code_block(block)
  local classes = { block.attributes.lexer, block.attributes.numbered and "numberLines" }
  return pandoc.CodeBlock(block.text, pandoc.Attr("", classes, { folded = block.attributes.folded }))
end

local function is_blank(inline)
  return inline.t == "SoftBreak" or inline.t == "Space" or inline.t == "LineBreak"
end

-- A formula on a line of its own gets a paragraph of its own, and so does a wide picture.
local function paragraph(block)
  local parts, run = pandoc.Blocks({}), pandoc.Inlines({})
  local function close_run()
    while #run > 0 and is_blank(run[#run]) do run:remove() end
    if #run > 0 then parts:insert(pandoc[block.t](run)) end
    run = pandoc.Inlines({})
  end
  local first = block.content[1]
  if block.t == "Para" and first and first.t == "Str" then  -- it is indented for them
    for _, space in ipairs({ "\u{2003}", "\u{3000}" }) do first.text = first.text:gsub("^" .. space .. space, "") end
  end
  for _, inline in ipairs(block.content) do
    if inline.t == "Math" and inline.mathtype == "DisplayMath" then
      close_run()
      parts:insert(pandoc.Div(pandoc.Plain(inline), { class = "equation" }))
    elseif inline.t == "Image" and (tonumber((inline.attributes.width or ""):match("[%d.]+")) or 0) > WIDE then
      close_run()
      run:insert(inline)
      close_run()
    elseif #run > 0 or not is_blank(inline) then
      run:insert(inline)
    end
  end
  close_run()
  return parts
end

-- Inside a heading, a link or the like, a formula stays in the line.
local function with_inline_formulas(element)
  return element:walk({ Math = function(math) return pandoc.Math("InlineMath", (math.text:gsub(TAG, ""))) end })
end

local function on_side(side, block) return pandoc.Div(block, { class = "aligned", side = side }) end
local function has_own_number(words) return words:find("^图%s*%d") or words:find("^表%s*%d") end

-- A Div of HTML leaves only its alignment. Ours mark figures, tables and findings.
local function div(d)
  local kind, side, last = d.attributes.knnlab, d.attributes.side, d.content[#d.content]
  if kind == "table" and d.identifier == "" and last and has_own_number(stringify(last)) then
    return pandoc.Blocks({ on_side("center", d.content:remove()) }) .. d.content
  elseif kind and last and last.t == "Para" then
    return pandoc.Div(d.content, { id = d.identifier, class = kind })
  elseif #d.classes == 0 then
    return d.content:map(function(block)
      if block.t ~= "Para" and block.t ~= "Plain" then return block end
      local text = pandoc.Para(block.content)
      return (side == "center" or side == "right") and on_side(side, text) or text
    end)
  end
end

-- Editors fill in a picture's description with its file's name, or with a prompt.
local function is_caption(words)
  local lower = words:lower()
  if lower:find("%.%a+$") or lower:find("^image") or lower:find("^[%w_-]*$") then return false end
  return lower ~= "alt text" and not lower:find("插入图片") and not lower:find("图片描述")
end

local function lone_picture(block)
  local picture = block.content[1]
  if #block.content ~= 1 or picture.t ~= "Image" then return nil end
  local words, plain = stringify(picture.caption), pandoc.Div(pandoc.Plain(picture), { class = "picture" })
  if has_own_number(words) then return { plain, on_side("center", pandoc.Para(picture.caption)) } end
  if not is_caption(words) then return plain end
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
    local is_dropped = false
    if inline.t == "SoftBreak" then
      local before, mark_before = is_chinese(inlines[i - 1], true)
      local after, mark_after = is_chinese(inlines[i + 1], false)
      is_dropped = mark_before or mark_after or (before and after)
    end
    if not is_dropped then kept:insert(inline) end
  end
  return kept
end

local function read(html)
  local in_line = with_inline_formulas
  return pandoc.read(html, "html-auto_identifiers").blocks
    :walk({ Span = span, Image = image, CodeBlock = code_block, Inlines = joined })
    :walk({ Header = in_line, Link = in_line, Strong = in_line, Superscript = in_line, Subscript = in_line })
    :walk({ Para = paragraph, Plain = paragraph })
    :walk({ Div = div })
    :walk({
      traverse = "topdown",
      Div = function(d) if d.classes:includes("figure") or d.classes:includes("table") then return d, false end end,
      Table = function(tbl) return tbl, false end,
      Para = function(block) return lone_picture(block), false end,
      Plain = function(block) return lone_picture(block), false end,
    })
end

function Pandoc()
  local chapters = pandoc.Blocks({})
  for _, chapter in ipairs(source.chapters) do
    local cells = pandoc.Blocks({})
    for _, cell in ipairs(chapter.cells) do
      place = cell.place
      cells:insert(pandoc.Div(read(cell.html), { class = "cell", place = place }))
    end
    chapters:insert(pandoc.Div(cells, { file = chapter.file }))
  end
  faults:close()
  return pandoc.Pandoc(chapters)
end
