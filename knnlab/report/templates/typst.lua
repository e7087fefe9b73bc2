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
  return raw("#box(image(" .. string_literal(picture.src) .. width .. "))")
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

local function fitted(tbl)
  for _, column in ipairs(tbl.colspecs) do column[2] = nil end
  local rows = #tbl.bodies > 0 and #tbl.bodies[1].body or 0
  return wrapped(("#fitted(short: %s, columns: %d)["):format(rows <= 16, #tbl.colspecs), { tbl })
end

return { { Str = quoted }, { Image = image, Table = fitted, Div = div } }
