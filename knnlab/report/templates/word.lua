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
local PAGE_BREAK = pandoc.RawBlock("openxml", '<w:p><w:r><w:br w:type="page"/></w:r></w:p>')

-- The last part of the number is a field, which Word renumbers when a figure is added.
local function caption(d, style)
  local chapter, count = d.attributes.number:match("^(.-)(%d+)$")
  local code = "SEQ " .. d.attributes.kind .. chapter:gsub("-", "") .. " \\* ARABIC"
  local label = pandoc.Span({
    d.attributes.kind .. " " .. chapter, field_start(code), count, raw(field_mark("end")),
  }, { id = d.identifier })
  return styled(style, pandoc.Inlines({ label, "\u{3000}" }) .. d.content:remove().content)
end

local function div(d)
  if d.classes:includes("place") then
    return {}
  elseif d.classes:includes("equation") then
    local math = d.content[1].content[1]
    -- LibreOffice cannot read Word's alignment marks, nor a cell that starts with "=".
    if math.text:find("{aligned}") then
      math.text = math.text:gsub("begin{aligned}", "begin{array}{rlllll}"):gsub("end{aligned}", "end{array}")
        :gsub("&", "\\text{\u{200b}}&\\text{\u{200b}}")
    end
    if d.attributes.label ~= "" then math.text = math.text .. "\\text{\u{3000}\u{3000}" .. d.attributes.label .. "}" end
    return styled("Equation", { math })
  elseif d.classes:includes("picture") then
    return styled("Equation", d.content[1].content)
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
  local widths, total, long = {}, 0, 0
  for _, row in ipairs(tbl.head.rows .. (#tbl.bodies > 0 and tbl.bodies[1].body or {})) do
    for i, cell in ipairs(row.cells) do
      widths[i] = math.max(widths[i] or 0, pandoc.layout.real_length(stringify(cell.contents)) + 4)
    end
  end
  for _, width in ipairs(widths) do total, long = total + width, long + math.max(0, width - 12) end
  local squeeze = total > TEXT_WIDTH and math.max(0, 1 - (total - TEXT_WIDTH) / math.max(long, 1)) or 1
  total = total - long * (1 - squeeze)
  for i, column in ipairs(tbl.colspecs) do
    local width = widths[i] or 4
    column[2] = (width - math.max(0, width - 12) * (1 - squeeze)) / math.max(total, TEXT_WIDTH)
  end
  return tbl
end

local function contents(blocks)
  local entries = blocks:filter(function(block) return block.t == "Header" and block.level <= 2 end)
  local lines = pandoc.Blocks(#entries > 0 and { styled("Front Heading", "目录") } or {})
  for i, h in ipairs(entries) do
    local line = pandoc.Inlines(stringify(h))
    if i == 1 then line:insert(1, field_start('TOC \\o "1-2" \\h')) end
    if i == #entries then line:insert(raw(field_mark("end"))) end
    lines:insert(styled("toc " .. h.level, line))
  end
  return lines
end

local function with_front_matter(doc)
  local front = pandoc.Blocks({})
  for _, field in ipairs(doc.meta.cover) do
    front:insert(styled("Cover", field.name .. { pandoc.Str("：") } .. field.value))
  end
  if doc.meta.abstract then
    front:insert(styled("Front Heading", "摘要"))
    front:extend(doc.meta.abstract)
  end
  front:insert(PAGE_BREAK)
  return pandoc.Pandoc(front .. contents(doc.blocks) .. doc.blocks, { title = doc.meta.title })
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

local function for_libreoffice(math)
  local tex = math.text:gsub("\\bar%f[%A]", "\\overline")  -- it draws Word's bar as an acute
  tex = tex:gsub("%^%*", "^{*}"):gsub("%^{%*}", "^{\\text{*}}")  -- and wants operands for a star
  math.text = with_whole_bases(with_whole_bases(tex, "()"), "[]")
  return math
end

return { { Math = for_libreoffice }, { Image = image, Table = sized, Div = div }, { Pandoc = with_front_matter } }
