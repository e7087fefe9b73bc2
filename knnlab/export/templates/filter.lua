-- Each writer prepares the page in Python. This filter gives pandoc what HTML cannot say.
local format = FORMAT == "docx" and "openxml" or FORMAT
local variables = {}

local function surrounded(element, raw)
  local given = element.attributes
  if given.before then return { raw(format, given.before) } .. element.content .. { raw(format, given.after) } end
end

function Span(span)
  local given = span.attributes
  if given.tex then return pandoc.Math(given.display and "DisplayMath" or "InlineMath", given.tex) end
  return surrounded(span, pandoc.RawInline)
end

function Div(div)
  local name = div.attributes.variable  -- of the template
  if not name then return surrounded(div, pandoc.RawBlock) end
  variables[name] = (variables[name] or pandoc.List()) .. { div.content }
  return {}
end

function Meta(meta)
  variables.title = meta.title
  return variables
end

-- Text reaches Typst as a string, where no character is markup. A long word may break.
function Str(str)
  if format ~= "typst" or not (str.text:find("[!-/:-@[-`{-~]") or str.text:find(("%w"):rep(20))) then return nil end
  local text = str.text:gsub("[!-~]+", function(word)
    return #word > 20 and word:gsub("....", "%0\u{200b}") or word
  end)
  return pandoc.RawInline(format, '#"' .. text:gsub('[\\"]', "\\%0") .. '";')
end
