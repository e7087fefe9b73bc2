-- Each writer prepares the page in Python. This filter gives pandoc what HTML cannot say.
local format = FORMAT == "docx" and "openxml" or FORMAT
local variables = {}

local function surrounded(content, given, raw)
  content:insert(1, raw(format, given.before))
  content:insert(raw(format, given.after))
  return content
end

function Span(span)
  local given, content = span.attributes, span.content
  if given.tex then
    content = pandoc.Inlines({ pandoc.Math(given.display and "DisplayMath" or "InlineMath", given.tex) })
  end
  if given.before then return surrounded(content, given, pandoc.RawInline) end
  if given.tex then return content end
end

function Div(div)
  local given = div.attributes
  if given.before then return surrounded(div.content, given, pandoc.RawBlock) end
  if given.variable then  -- of the template
    variables[given.variable] = variables[given.variable] or pandoc.List()
    variables[given.variable]:insert(div.content)
    return {}
  end
end

function Pandoc(doc)
  for name, values in pairs(variables) do doc.meta[name] = values end
  return doc
end

-- Text reaches Typst as a string, where no character is markup. A long word may break.
function Str(str)
  if format ~= "typst" or not (str.text:find("[!-/:-@[-`{-~]") or str.text:find(("%w"):rep(20))) then return nil end
  local text = str.text:gsub("[!-~]+", function(word)
    return #word > 20 and word:gsub("....", "%0\u{200b}") or word
  end)
  return pandoc.RawInline(format, '#"' .. text:gsub('[\\"]', "\\%0") .. '";')
end
