-- The numbered document in the terms of template.typ.

local function raw(text) return pandoc.RawInline("typst", text) end
local function raw_block(text) return pandoc.RawBlock("typst", text) end
local function string_literal(text) return '"' .. text:gsub('[\\"]', "\\%0") .. '"' end

-- Text reaches Typst as a string, where no character is markup. A long word may break.
local function quoted(str)
  if not str.text:find("[!-/:-@[-`{-~]") and not str.text:find(("%w"):rep(20)) then return nil end
  return raw("#" .. string_literal((str.text:gsub("[!-~]+", function(word)
    return #word > 20 and word:gsub("....", "%0\u{200b}") or word
  end))) .. ";")
end

local function image(picture)
  local width = picture.attributes.width and ", width: " .. picture.attributes.width or ""
  return raw("#box(image(" .. string_literal(picture.src) .. width .. "));")
end

local function wrapped(opening, blocks, closing)
  return pandoc.Blocks({ raw_block(opening) }) .. pandoc.Blocks(blocks) .. { raw_block(closing or "]") }
end

local function div(d)
  if d.classes:includes("place") then
    return raw_block("// in " .. d.attributes.name:gsub("%c", " ") .. "\n")
  elseif d.classes:includes("equation") then
    return wrapped("#numbered(" .. string_literal(d.attributes.label) .. ")[", d.content)
  elseif d.classes:includes("picture") then
    return wrapped("#picture(none)[", d.content)
  elseif d.classes:includes("aligned") then
    return wrapped("#aligned(" .. (d.attributes.side == "right" and "right" or "center") .. ")[", d.content)
  elseif d.classes:includes("references") then
    return wrapped("#references[", d.content)
  elseif d.attributes.number then
    local label = pandoc.Strong(d.attributes.kind .. "\u{a0}" .. d.attributes.number)
    local caption = pandoc.Plain(pandoc.Inlines({ label, "\u{2003}" }) .. d.content:remove().content)
    local opening = d.classes:includes("figure") and "#picture[" or "#tabular["
    return wrapped(opening, { caption }, "][") .. d.content .. { raw_block("] <" .. d.identifier .. ">") }
  end
  return d.content
end

local function code_block(block)
  if not block.classes:includes("numberLines") then return nil end
  return wrapped("#listing[", { pandoc.CodeBlock(block.text, { class = "python" }) })
end

local function span(s)
  local colour = (s.attributes.colour or ""):match("^%x+$")
  local opening = colour and '#text(fill: rgb("#' .. colour .. '"))[' or s.classes:includes("mark") and "#highlight["
  return opening and pandoc.Inlines({ raw(opening) }) .. s.content .. { raw("];") } or nil
end

-- pandoc writes a matrix without brackets as bare lines, whose columns run together, and it does not
-- stretch a lone brace. So each such grid becomes a Bmatrix, with our options marked in its first cell.
local function with_marked_grids(tex)
  local outer, inside = tex:match("^\\begin{(%a+ed)}(.*)\\end{%1}$")
  if outer and not inside:find("{" .. outer .. "}") then
    return "\\begin{" .. outer .. "}" .. with_marked_grids(inside) .. "\\end{" .. outer .. "}"
  end
  local function opening(name, columns, brace)
    local is_left = name == "aligned" or columns:find("^{[l%s]+}$")
    return "\\begin{Bmatrix}\\text{GRID" .. brace .. (is_left and "left" or "center") .. "}"
  end
  tex = tex:gsub("\\begin{cases}([^&]-)\\end{cases}", "\\left\\{\\begin{array}{l}%1\\end{array}\\right.")
  for _, name in ipairs({ "matrix", "smallmatrix", "array", "aligned", "gathered" }) do
    local start, finish = "\\begin{" .. name .. "}%s*(" .. (name == "array" and "%b{}" or "%s*") .. ")", "\\end{" .. name .. "}"
    tex = tex:gsub("\\left%s*\\{%s*" .. start .. "(.-)" .. finish .. "%s*\\right%s*%.", function(columns, body)
      return opening(name, columns, "brace") .. body .. "\\end{Bmatrix}"
    end)
    tex = tex:gsub(start, function(columns) return opening(name, columns, "") end):gsub(finish, "\\end{Bmatrix}")
  end
  return (tex:gsub("\\hline", ""))
end

-- pandoc writes a bracket of \big size as scaled text, in which a symbol's name is just a word.
local function sized_bracket(size, bracket)
  return bracket == "." and "" or " stretch(" .. bracket:gsub("^[{}]", "\\%0") .. ", size: #" .. size .. ")"
end

-- pandoc writes an operator such as argmax as plain text, whose limits Typst sets beside it.
local function with_marked_operators(tex)
  local function marked(name)
    local words = name:gsub("\\operatorname%*?", ""):gsub("\\mathrm", ""):gsub("\\text", "")
      :gsub("\\[,;: ]", " "):gsub("\\(%a%a%a)%f[%A]", " %1"):gsub("[{}]", ""):match("^%s*(%a%a[%a ]+)$")
    return words and "\\text{LIMITS" .. words:gsub(" +", " ") .. "}"
  end
  tex = tex:gsub("\\underset%s*(%b{})%s*(%b{})", function(below, name) return marked(name) and marked(name) .. "_" .. below end)
  for _, command in ipairs({ "\\operatorname%s*(%b{})%s*\\limits", "\\mathop%s*(%b{})%s*\\limits", "\\operatorname%*%s*(%b{})", "\\mathop%s*(%b{})" }) do
    tex = tex:gsub(command, marked)
  end
  return tex
end

local function formula(math)
  local tex = with_marked_operators(with_marked_grids(math.text:match("^%s*(.-)%s*$")))
  if not tex:find("\\[bB]ig") and not tex:find("{GRID") and not tex:find("{LIMITS") then return nil end
  local page = pandoc.Pandoc(pandoc.Plain(pandoc.Math(math.mathtype, tex)))
  local source = pandoc.write(page, "typst", { wrap_text = "none" }):gsub("\n$", "")
  source = source:gsub("#scale%(x: (%d+%%), y: %d+%%%)%[(\\?.-)%]%f[^%]]", sized_bracket)
  source = source:gsub('upright%("LIMITS(.-) ?"%)', 'op("%1", limits: #true)')
  return raw((source:gsub('delim: "{", upright%("GRID(%a-)([lc]e[fn]te?r?)"%)', function(brace, side)
    local brackets = brace == "" and "#none" or '#("{", none)'
    return "delim: " .. brackets .. ", align: #" .. side .. ", column-gap: #0.8em, "
  end)))
end

local function fitted(tbl)
  for _, column in ipairs(tbl.colspecs) do column[2] = nil end
  tbl.head.rows = tbl.head.rows:map(function(row)
    for _, cell in ipairs(row.cells) do
      cell.contents = cell.contents:walk({ Plain = function(line) return pandoc.Plain(pandoc.Strong(line.content)) end })
    end
    return row
  end)
  local rows = #tbl.bodies > 0 and #tbl.bodies[1].body or 0
  local lines = rows
  tbl:walk({ LineBreak = function() lines = lines + 1 end, Para = function() lines = lines + 1 end })
  local is_short = lines <= 16 and #pandoc.utils.stringify(tbl) < 2000  -- so it stays on one page
  return wrapped(("#fitted(short: %s, columns: %d)["):format(is_short, #tbl.colspecs), { tbl })
end

return { { Str = quoted }, { CodeBlock = code_block, Math = formula, Span = span, Image = image, Table = fitted, Div = div } }
