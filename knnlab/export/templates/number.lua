-- Numbers the sections, figures, tables, equations and references, resolves the links to them,
-- and gathers the abstract. Every format starts from the result.

local source = pandoc.json.decode(io.open("source.json"):read("a"), false)
local faults = io.open("faults", "a")
local stringify = pandoc.utils.stringify
local UNNUMBERED = { ["摘要"] = true, ["引言"] = true, ["目录"] = true, ["参考文献"] = true }
local MANY_SECTIONS = 12  -- with fewer, a report without a cover needs no contents
local GAP = "\u{2003}"
local labels, shared_labels, cited, findings = {}, {}, pandoc.List(), pandoc.List()
local counts, chapter, chapters, appendices, made = {}, nil, nil, 0, 0
local sections, renumbered = {}, pandoc.List()

local function new_id(kind)
  made = made + 1
  return kind .. "-" .. made
end

local function next_number(kind)
  local key = chapter and kind .. chapter or kind
  counts[key] = (counts[key] or 0) + 1
  return (chapter and chapter .. "-" or "") .. counts[key]
end

local function report_fault(text, is_dead)
  faults:write(pandoc.json.encode({ text = text, dead = is_dead }), "\n"):flush()
end

-- The writer's own number holds, as long as the numbers still rise.
local function next_count(before, own)
  local last = own and tonumber(own:match("%d+$"))
  return last and last > (before or -1) and last or (before or 0) + 1
end

local function section_number(level, own)
  for deeper = level + 1, 6 do sections[deeper] = nil end
  sections[level] = next_count(sections[level], own)
  return chapter .. "." .. table.concat(sections, ".", 2, level)
end

local function in_chinese(n)
  local digits = { [0] = "", "一", "二", "三", "四", "五", "六", "七", "八", "九" }
  if n == 0 or n > 99 then return tostring(n) end
  return (n >= 20 and digits[n // 10] or "") .. (n >= 10 and "十" or "") .. digits[n % 10]
end

-- "2.1" as the report's numbering writes it, with the space before the heading's text.
local function styled(number, level)
  local last = tonumber(number:match("%d+$"))
  if not last then return number .. GAP end  -- an appendix
  if source.numbering == "none" then return nil end
  if source.numbering == "decimal" then return number .. GAP end
  local forms = { in_chinese(last) .. "、", "（" .. in_chinese(last) .. "）", last .. ". ", "（" .. last .. "）" }
  return forms[level] or last .. "）"
end

local function chapter_name()
  if source.numbering == "none" then return nil end
  return source.numbering == "chinese" and "第" .. in_chinese(chapters) .. "章" or "第 " .. chapter .. " 章"
end

local function heading(h, file, own)
  local given, prefix = h.attributes, nil
  h.identifier = new_id("sec")
  own["#" .. (given.anchor or "")] = { nil, h.identifier }
  if h.level == 1 then
    chapter, sections = nil, {}
    if given.appendix then
      appendices = appendices + 1
      chapter = string.char(65 + (appendices - 1) % 26)
      prefix = "附录 " .. chapter
    elseif given.plain then
      shared_labels[file] = shared_labels[file] or { nil, h.identifier }
    elseif not UNNUMBERED[stringify(h)] or (given.own and stringify(h) == "引言") then
      local own_number = #source.chapters == 1 and given.own or nil
      chapters = next_count(chapters, own_number)
      chapter = own_number and own_number:find(".", 1, true) and own_number or tostring(chapters)
      prefix = chapter
      shared_labels[file] = shared_labels[file] or { chapter_name(), h.identifier }
    end
  elseif chapter and not given.plain then
    prefix = section_number(h.level, given.own)
  else
    prefix = given.own
  end
  if prefix and given.own and ("." .. prefix):sub(-#given.own - 1) ~= "." .. given.own then
    renumbered:insert(given.own .. " is now " .. prefix)
  end
  prefix = prefix and styled(prefix, h.level)
  if prefix then h.content:insert(1, pandoc.Str(prefix)) end
  if source.numbering == "none" then chapter = nil end  -- figures are then counted through
  h.attributes = { appendix = given.appendix }
  return h
end

local function numbered(div, own)
  if div.classes:includes("finding") then
    findings:insert(div.content)
    return {}
  elseif div.classes:includes("equation") then
    local math = div.content[1].content[1]
    local tag = math.text:match("\\tag%*?%s*(%b{})")
    math.text = math.text:gsub("\\tag%*?%s*%b{}", "")
    local label = tag and tag:sub(2, -2) or next_number("equation")
    div.attributes.label = label ~= "" and "(" .. label .. ")" or ""
    div.content = { pandoc.Plain(math) }
    return div, false
  elseif div.classes:includes("figure") or div.classes:includes("table") then
    local kind, name = div.classes:includes("figure") and "图" or "表", "#" .. div.identifier
    div.attributes.kind, div.attributes.number = kind, next_number(kind)
    div.identifier = new_id(kind == "图" and "fig" or "tbl")
    own[name] = { kind .. "\u{a0}" .. div.attributes.number, div.identifier }
    shared_labels[name] = shared_labels[name] or own[name]
    return div, false
  end
end

local function cite(key)
  if not cited:includes(key) then cited:insert(key) end
  return select(2, cited:find(key))
end

local function resolve(link, own, place)
  local key = link.target:match("^#ref%-(.*)")
  if key and source.references[key] then
    local n = cite(key)
    return link.content .. { pandoc.Superscript(pandoc.Link("[" .. n .. "]", "#ref-" .. n)) }
  end
  local label = own[link.target] or shared_labels[link.target]
  if label and link.target:find("%.md$") then label = { nil, label[2] } end
  if label then return pandoc.Link(label[1] or link.content, "#" .. label[2], "", { class = "label" }) end
  if key or link.target:find("^#fig%-") or link.target:find("^#tbl%-") then
    report_fault(place .. ": nothing is labelled " .. link.target, true)
  end
  if link.target:find("^https?://") or link.target:find("^mailto:") then return nil end
  return link.content  -- a file on the writer's disk, which no reader has
end

-- "图 2-1" is followed by a space, except before punctuation.
local function space_after_labels(inlines)
  for i = #inlines - 1, 1, -1 do
    local this, after = inlines[i], inlines[i + 1]
    if this.t == "Link" and this.classes:includes("label") and stringify(this):find("%d$") and after.t == "Str" then
      local code = utf8.codepoint(after.text .. " ", 1)
      if code >= 0x4E00 and code <= 0x9FFF then inlines:insert(i + 1, pandoc.Space()) end
    end
  end
  return inlines
end

local function reference_list()
  for _, key in ipairs(source.always_listed) do cite(key) end
  return pandoc.Div(cited:map(function(key, n)
    local number = pandoc.Span("[" .. n .. "]", { id = "ref-" .. n })
    return pandoc.Para(pandoc.Inlines({ number, pandoc.Space() }) .. pandoc.Inlines(source.references[key]))
  end), { class = "references" })
end

local function flatten(part, own)
  local blocks = pandoc.Blocks({})
  for _, cell in ipairs(part.content) do
    if cell.t == "Div" then
      local place = cell.attributes.place
      blocks:insert(pandoc.Div({}, { class = "place", name = place }))
      blocks:extend(cell.content:walk({ Link = function(link) return resolve(link, own, place) end }))
    else
      blocks:insert(cell)
    end
  end
  return blocks
end

-- Splits off the abstract, and puts the references in their section, before any appendix.
local function arrange(blocks, references)
  local abstract, body, section = pandoc.Blocks({}), pandoc.Blocks({}), nil
  local function add_references()
    if #references.content == 0 then return end
    if section ~= "参考文献" then body:insert(pandoc.Header(1, "参考文献", { id = "references" })) end
    body:insert(references)
    references = pandoc.Div({})
  end
  for _, block in ipairs(blocks) do
    local opens = block.t == "Header" and block.level == 1
    if opens then
      if section == "参考文献" or block.attributes.appendix then add_references() end
      section, block.attributes.appendix = stringify(block), nil
    end
    if section ~= "摘要" then body:insert(block)
    elseif not opens and not (block.t == "Div" and block.classes:includes("place")) then abstract:insert(block) end
  end
  add_references()
  return abstract, body
end

function Pandoc(doc)
  for i, part in ipairs(doc.blocks) do
    labels[i] = {}
    part.content = part.content:walk({
      traverse = "topdown",
      Header = function(h) return heading(h, part.attributes.file, labels[i]) end,
      Div = function(div) return numbered(div, labels[i]) end,
    })
    if #renumbered > 0 then
      local some = table.concat(renumbered, ", ", 1, math.min(3, #renumbered))
      report_fault(part.attributes.file .. ": headings were renumbered (" .. some .. ")", false)
    end
    renumbered = pandoc.List()
  end
  local blocks = pandoc.Blocks({})
  for i, part in ipairs(doc.blocks) do blocks:extend(flatten(part, labels[i])) end
  local summary = pandoc.Blocks(#findings == 1 and findings[1] or {})
  if #findings > 1 then summary:insert(pandoc.BulletList(findings)) end
  summary = summary:walk({ Link = function(link) return resolve(link, {}, "a finding") end })
  local abstract, body = arrange(blocks, reference_list())
  local meta = { title = pandoc.Inlines(source.title) }
  meta.title_lines = pandoc.Inlines({})
  for i, line in ipairs(source.title_lines) do
    meta.title_lines:extend(pandoc.Inlines(i > 1 and { pandoc.LineBreak() } or {}) .. pandoc.Inlines(line))
  end
  if source.logo.src then
    meta.logo = pandoc.Inlines({ pandoc.Image({}, source.logo.src, "", { width = source.logo.inches .. "in" }) })
  end
  if source.subtitle ~= "" then meta.subtitle = pandoc.Inlines(source.subtitle) end
  if #abstract + #summary > 0 then meta.abstract = abstract .. summary end
  meta.cover = pandoc.List(source.cover):map(function(field)
    return { name = pandoc.Inlines(field[1]), value = field[2] ~= "" and pandoc.Inlines(field[2]) or nil }
  end)
  local entries = #body:filter(function(block) return block.t == "Header" and block.level <= 2 end)
  meta.has_cover = #meta.cover > 0 or meta.abstract ~= nil
  meta.has_contents = entries >= (meta.has_cover and 1 or MANY_SECTIONS)
  if meta.has_contents then  -- the lines under the title stay there
    meta.preface = pandoc.Blocks({})
    while body[1].t ~= "Header" and body[1].t ~= "CodeBlock" do meta.preface:insert(body:remove(1)) end
  end
  faults:close()
  return pandoc.Pandoc(body, meta):walk({ Inlines = space_after_labels })
end
