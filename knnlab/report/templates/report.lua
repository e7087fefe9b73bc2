-- Numbers sections, figures, tables, equations and references, resolves the links to
-- them, and gathers the abstract. Both the HTML and the PDF pass through here.

local typst = FORMAT == "typst"
local stringify = pandoc.utils.stringify
local UNNUMBERED = { ["摘要"] = true, ["引言"] = true, ["参考文献"] = true }
local labels, findings = {}, pandoc.List()

local function raw(text) return pandoc.RawInline(typst and "typst" or "html", text) end
local function raw_block(text) return pandoc.RawBlock(typst and "typst" or "html", text) end

-- A break or space between two Chinese characters, or beside Chinese punctuation, is dropped.
local function edge(inline, last)
  local text = inline and inline.t ~= "Math" and stringify(inline) or ""
  return text ~= "" and utf8.codepoint(text, last and utf8.offset(text, -1) or 1) or 0
end
local function is_mark(c)
  return (c >= 0x3000 and c <= 0x303F) or (c >= 0xFF01 and c <= 0xFF60) or c == 0x201C or c == 0x201D
end
local function tidy(inlines)
  local kept = pandoc.Inlines({})
  for i, inline in ipairs(inlines) do
    local before, after = edge(inlines[i - 1], true), edge(inlines[i + 1], false)
    local gap = inline.t == "SoftBreak" or inline.t == "Space"
    if not (gap and (is_mark(before) or is_mark(after) or (before >= 0x2E80 and after >= 0x2E80))) then
      kept:insert(inline)
    end
  end
  return kept
end

local function captioned(div, label)
  local body, caption = div.content[1], div.content[2].content
  caption = pandoc.Inlines({ pandoc.Strong(label), pandoc.Str("\u{2003}") }) .. caption
  local is_figure = div.classes:includes("figure")
  if typst then
    local content = is_figure and raw_block(('#image("%s")'):format(body.content[1].src)) or body
    local short = not is_figure and #body.bodies[1].body <= 16
    return pandoc.Blocks({
      raw_block(is_figure and "#picture[" or ("#tabular(short: %s)["):format(short)),
      content, raw_block("]["), pandoc.Plain(caption), raw_block("] <" .. div.identifier .. ">"),
    })
  end
  caption = pandoc.Plain(pandoc.Inlines({ raw("<figcaption>") }) .. caption .. { raw("</figcaption>") })
  if is_figure then
    body.content[1].caption = stringify(div.content[2])
    body = pandoc.Plain(body.content)
  end
  body = pandoc.Div(body, { class = "scroll" })
  return pandoc.Blocks({
    raw_block('<figure id="' .. div.identifier .. '">'),
    is_figure and body or caption, is_figure and caption or body, raw_block("</figure>"),
  })
end

local function number(blocks)
  local chapters, appendices, headings, chapter, notebook = 0, 0, 0, nil, nil
  local counts, in_references = {}, false
  local function next_number(kind)
    counts[kind] = (counts[kind] or 0) + 1
    return chapter .. (kind == "section" and "." or "-") .. counts[kind]
  end

  local function heading(h)
    local title, prefix = stringify(h), nil
    headings = headings + 1
    h.identifier = "sec-" .. headings
    if h.level == 1 then
      counts, chapter, in_references = {}, nil, title == "参考文献"
      if title:find("^附录") then
        appendices = appendices + 1
        chapter = string.char(64 + appendices)
        h.content = pandoc.Inlines((title:gsub("^附录：", "")))
        prefix = "附录 " .. chapter
      elseif not UNNUMBERED[title] then
        chapters = chapters + 1
        chapter, prefix = tostring(chapters), tostring(chapters)
        labels[notebook] = labels[notebook] or { "第 " .. chapter .. " 章", h.identifier }
      end
    elseif h.level == 2 and chapter then
      prefix = next_number("section")
    end
    if prefix then h.content:insert(1, pandoc.Str(prefix .. "\u{2003}")) end
    return h
  end

  local function div(d)
    if d.classes:includes("finding") then
      findings:insert(d.content)
      return {}
    elseif d.classes:includes("figure") or d.classes:includes("table") then
      local kind = d.classes:includes("figure") and "图" or "表"
      local label = kind .. "\u{a0}" .. next_number(kind)
      labels["#" .. d.identifier] = { label, d.identifier }
      return captioned(d, label), false
    end
  end

  local function paragraph(p)
    local math = p.content[1]
    if #p.content ~= 1 or math.t ~= "Math" or math.mathtype ~= "DisplayMath" then return nil end
    local label = "(" .. next_number("equation") .. ")"
    if typst then return pandoc.Plain({ raw('#numbered("' .. label .. '")['), math, raw("]") }) end
    return pandoc.Div({ pandoc.Div(pandoc.Plain(math), { class = "scroll" }), pandoc.Plain(label) },
      { class = "equation" })
  end

  -- A reference is an item that starts with its key in bold; [text](#ref-key) cites it.
  local function references(list)
    if not in_references then return nil end
    for i, item in ipairs(list.content) do
      local id = "ref-" .. stringify(item[1].content:remove(1))
      labels["#" .. id] = { "[" .. i .. "]", id }
      item[1].content:insert(1, raw(typst and "#metadata(none)<" .. id .. ">" or '<a id="' .. id .. '"></a>'))
    end
    if not typst then return list end
    return { raw_block("#references["), list, raw_block("]") }, false
  end

  local all = pandoc.Blocks({})
  for _, part in ipairs(blocks) do
    notebook = part.attributes.notebook
    all:extend(part.content:walk({
      traverse = "topdown", Header = heading, Div = div, Para = paragraph, OrderedList = references,
    }))
  end
  return all
end

local function resolve(link)
  local label = labels[link.target]
  if not label then
    if link.target:find("^#") then error("nothing is labelled " .. link.target) end
    return link.target:find("%.ipynb$") and link.content or nil
  end
  local pointer = pandoc.Link(label[1], "#" .. label[2])
  if link.target:find("^#ref%-") then return link.content .. { pandoc.Superscript(pointer) } end
  if link.target:find("^#") then return { pointer, pandoc.Space() } end
  return pointer
end

-- Text reaches Typst as a string, where no character is markup. A long word may break.
local function quoted(str)
  if not str.text:find("[!-/:-@[-`{-~]") and not str.text:find(("%w"):rep(20)) then return nil end
  local text = str.text:gsub("[!-~]+", function(word)
    return #word > 20 and word:gsub("....", "%0\u{200b}") or word
  end)
  return raw('#"' .. text:gsub('[\\"]', "\\%0") .. '";')
end

-- A dollar sign left in the prose is a formula that was not recognised. In users' text it
-- comes wrapped in a tag.
local function drop_tags(inlines)
  for i, inline in ipairs(inlines) do
    if inline.t == "Str" and inline.text:find("%$") and (inlines[i - 1] or {}).t ~= "RawInline" then
      error("unconverted formula in: " .. stringify(inlines))
    end
  end
  return inlines:filter(function(inline) return inline.t ~= "RawInline" end)
end

function Pandoc(doc)
  local blocks = number(doc.blocks:walk({ Inlines = drop_tags, RawBlock = function() return {} end }))
  local abstract, body, in_abstract = pandoc.Blocks({}), pandoc.Blocks({}), false
  for _, block in ipairs(blocks) do
    local opens = block.t == "Header" and block.level == 1
    if opens then in_abstract = stringify(block) == "摘要" end
    if not (opens and in_abstract) then (in_abstract and abstract or body):insert(block) end
  end
  if #findings > 0 then abstract:insert(pandoc.BulletList(findings)) end
  doc.blocks, doc.meta.abstract = body, abstract
  doc = doc:walk({ Link = resolve }):walk({ Inlines = tidy })
  local cover = pandoc.json.decode(io.open("cover.json"):read("a"), false)
  for name, value in pairs(cover) do doc.meta[name] = pandoc.Inlines(value) end
  return typst and doc:walk({ Str = quoted }) or doc
end
