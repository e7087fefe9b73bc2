-- The numbered document with the styles that word.py defines, and with its cover and contents.

local stringify = pandoc.utils.stringify
local TEXT_WIDTH = 96  -- in Latin characters of a table's type
local function raw(xml) return pandoc.RawInline("openxml", xml) end
local function styled(style, inlines) return pandoc.Div(pandoc.Para(inlines), { ["custom-style"] = style }) end
local function field_mark(kind) return '<w:r><w:fldChar w:fldCharType="' .. kind .. '"/></w:r>' end
local function field_start(code)
  return raw(field_mark("begin") .. '<w:r><w:instrText xml:space="preserve"> ' .. code
    .. " </w:instrText></w:r>" .. field_mark("separate"))
end
local BLANK = pandoc.Underline(("\u{a0}"):rep(36))  -- a line to write on
local PAGE_BREAK = pandoc.RawBlock("openxml", '<w:p><w:r><w:br w:type="page"/></w:r></w:p>')

local function bookmark(identifier) return "Ref_" .. identifier:gsub("-", "_") end
local function field(code, result) return pandoc.Inlines({ field_start(code), result, raw(field_mark("end")) }) end

-- The counter is the one that Word's Insert Caption uses. \s 1 starts it again in each chapter.
local function caption(d, style)
  local chapter, count = d.attributes.number:match("^(.-)(%d+)$")
  local code = "SEQ " .. d.attributes.kind .. " \\* ARABIC" .. (chapter ~= "" and " \\s 1" or "")
  if chapter ~= "" and count == "1" then code = code .. " \\r 1" end  -- LibreOffice ignores \s
  local label = pandoc.Inlines({ pandoc.Str(d.attributes.kind .. " " .. chapter) }) .. field(code, count)
  local marked = pandoc.Span(label, { id = bookmark(d.identifier) })
  return styled(style, pandoc.Inlines({ marked, "\u{3000}" }) .. d.content:remove().content)
end

local function link(l)
  if l.target:find("^#fig%-") or l.target:find("^#tbl%-") then
    return field("REF " .. bookmark(l.target:sub(2)) .. " \\h", pandoc.Span(l.content))
  end
end

-- word_listing.py numbers the lines.
local function code_block(block)
  if block.classes:includes("output") then return pandoc.CodeBlock(block.text) end  -- as in html.lua
  if not block.classes:includes("numberLines") then return nil end
  return { pandoc.RawBlock("openxml", '<w:p><w:pPr><w:pStyle w:val="ListingFollows"/></w:pPr></w:p>'), block }
end

local function span(s)
  local colour = (s.attributes.colour or ""):match("^%x+$")
  return colour and pandoc.Span(s.content, { ["custom-style"] = "Colour " .. colour }) or nil
end

local function div(d)
  if d.classes:includes("place") then
    return {}
  elseif d.classes:includes("equation") then
    local math = d.content[1].content[1]
    -- LibreOffice cannot read Word's alignment marks, nor a cell that starts with "=".
    if math.text:find("{aligned}") then
      math.text = math.text:gsub("begin{aligned}", "begin{array}{rlllll}"):gsub("end{aligned}", "end{array}")
        :gsub("%f[\\&]&", "\\text{\u{200b}}&\\text{\u{200b}}")  -- word_schema.py makes these plain spaces
    end
    if d.attributes.label ~= "" then math.text = math.text .. "\\text{\u{3000}\u{3000}" .. d.attributes.label .. "}" end
    return styled("Equation", { math })
  elseif d.classes:includes("picture") then
    return styled("Equation", d.content[1].content)
  elseif d.classes:includes("aligned") then
    return pandoc.Div(d.content, { ["custom-style"] = d.attributes.side == "right" and "Flush Right" or "Centred" })
  elseif d.classes:includes("references") then
    return pandoc.Div(d.content, { ["custom-style"] = "Bibliography" })
  elseif d.classes:includes("figure") then
    local words = caption(d, "Image Caption")
    return { styled("Figure", d.content[1].content), words }
  elseif d.classes:includes("table") then
    return pandoc.Blocks({ caption(d, "Table Caption") }) .. d.content
  end
end

local function image(picture)
  if picture.src:find("%.svg$") then
    picture.src = picture.src:gsub("svg$", "png")
    local header = io.open(picture.src, "rb"):read(24)
    picture.attributes.width = picture.attributes.width
      or ("%.2fin"):format(math.min(6.2, string.unpack(">I4", header, 17) / 200))
  end
  return picture
end

-- Each column gets the width of its content, and only long text gives way.
local function sized(tbl)
  local widths, total, long = tbl.colspecs:map(function() return 6 end), 0, 0
  for _, row in ipairs(tbl.head.rows .. (#tbl.bodies > 0 and tbl.bodies[1].body or {})) do
    for i, cell in ipairs(#row.cells == #tbl.colspecs and row.cells or {}) do  -- no cell spans here
      local width = pandoc.layout.real_length(stringify(cell.contents)) + 4
      cell.contents:walk({ Image = function(picture)
        width = math.max(width, (tonumber((picture.attributes.width or ""):match("[%d.]+")) or 2) * 16)
      end })
      widths[i] = math.max(widths[i], width)
    end
  end
  for _, width in ipairs(widths) do total, long = total + width, long + math.max(0, width - 12) end
  local squeeze = total > TEXT_WIDTH and math.max(0, 1 - (total - TEXT_WIDTH) / math.max(long, 1)) or 1
  total = total - long * (1 - squeeze)
  for i, column in ipairs(tbl.colspecs) do
    local width = widths[i]
    column[2] = (width - math.max(0, width - 12) * (1 - squeeze)) / math.max(total, TEXT_WIDTH)
  end
  return tbl
end

local function contents(blocks)
  local entries = blocks:filter(function(block) return block.t == "Header" and block.level <= 2 end)
  local lines = pandoc.Blocks({ styled("Front Heading", "目录") })
  for i, h in ipairs(entries) do
    local line = pandoc.Inlines(stringify(h))
    if i == 1 then line:insert(1, field_start('TOC \\o "1-2" \\h')) end
    if i == #entries then line:insert(raw(field_mark("end"))) end
    lines:insert(styled("toc " .. h.level, line))
  end
  return lines
end

local function cover(doc)
  local front = pandoc.Blocks({})
  if doc.meta.logo then front:insert(styled("Logo", doc.meta.logo)) end
  front:insert(styled("Title", doc.meta.title_lines))
  if doc.meta.subtitle then front:insert(styled("Front Heading", doc.meta.subtitle)) end
  for _, line in ipairs(doc.meta.cover) do
    front:insert(styled("Cover", line.name .. pandoc.Inlines("：") .. (line.value or { BLANK })))
  end
  return front
end

local function with_front_matter(doc)
  if doc.meta.fills_form then
    local abstract = doc.meta.abstract and { pandoc.Header(1, "摘要") } .. doc.meta.abstract
    return pandoc.Pandoc((abstract or {}) .. doc.blocks)
  end
  local front = doc.meta.form_has_pages and pandoc.Blocks({}) or cover(doc)
  if doc.meta.abstract then
    front:insert(styled("Front Heading", "摘要"))
    front:extend(doc.meta.abstract)
  end
  if doc.meta.has_cover and #front > 0 then front:insert(PAGE_BREAK) end
  front:extend(doc.meta.preface or {})
  if doc.meta.has_contents then front:extend(contents(doc.blocks)) end
  return pandoc.Pandoc(front .. doc.blocks)
end

-- In (a - b)^2 the power stands on the last bracket alone, and LibreOffice ends the formula there.
local function with_whole_bases(tex, pair)
  return (tex:gsub("(%b" .. pair .. ")(%s*[%^_]?)", function(group, script)
    local inside = with_whole_bases(group:sub(2, -2), pair)
    local whole = pair:sub(1, 1) .. inside .. pair:sub(2, 2)
    local bare = inside:gsub("%b{}", "")
    local crosses = bare:find("[{}&]") or bare:find("\\\\")  -- a group, a column or a line
    local is_sized = inside:find("\\right%s*$") or inside:find("\\[bB]igg?r?%s*$")
    if script:find("[%^_]") and not crosses and not is_sized then whole = "{" .. whole .. "}" end
    return whole .. script
  end))
end

-- pandoc takes only the opening bracket for the operand of a sum.
local function with_whole_operands(tex)
  local script = "%s*[_^]%s*"
  for _, name in ipairs({ "sum", "prod", "int" }) do
    local at = select(2, tex:find("\\" .. name .. "%f[%A]"))
    while at do
      at = select(2, tex:find("^%s*\\limits", at + 1)) or at
      for _ = 1, 2 do
        at = select(2, tex:find("^" .. script .. "%b{}", at + 1)) or select(2, tex:find("^" .. script .. "\\%a+", at + 1))
          or select(2, tex:find("^" .. script .. ".", at + 1)) or at
      end
      local group = tex:match("^%s*%b()", at + 1) or tex:match("^%s*%b[]", at + 1)
      if group and not group:gsub("%b{}", ""):find("[{}&]") and not group:find("\\\\") then
        tex = tex:sub(1, at) .. "{" .. group .. "}" .. tex:sub(at + #group + 1)
      end
      at = select(2, tex:find("\\" .. name .. "%f[%A]", at + 1))
    end
  end
  return tex
end

local function for_libreoffice(math)
  local tex = math.text:gsub("\\bar%f[%A]", "\\overline")  -- it draws Word's bar as an acute
  tex = tex:gsub("%^%*", "^{*}"):gsub("%^{%*}", "^{\\text{*}}")  -- and wants operands for a star
  tex = tex:gsub("([-+=,])%s*\\\\", "%1\\text{\u{200b}}\\\\")  -- and for a sign that ends a line
  math.text = with_whole_operands(with_whole_bases(with_whole_bases(tex, "()"), "[]"))
  return math
end

return {
  { CodeBlock = code_block, Math = for_libreoffice, Link = link, Span = span },
  { Image = image, Table = sized, Div = div },
  { Pandoc = with_front_matter },
}
