-- Finds the sentences that people typed, and sets aside what needs no model to be ruled out.
local words = require("words")

local prose = {}

local SENTENCE_BYTES = 400 -- a quoted sentence must fit an identity entry
local MAX_SENTENCES = 200 -- more are joined, so that a part stays within a run's limits
local JOINED_BYTES = 80

local abbreviation = words.any("dr|dra|mr|mrs|ms|st|vs|sr|sra|prof|etc|approx")
local PLEASANTRIES = [[hi hey hello thanks thank thx cheers bye goodbye ok okay yes yeah yep nope
  sure great good nice cool awesome amazing perfect lovely wow whoa woah oh ah haha lol morning evening
  night afternoon see later soon lot much bunch sounds looks got sorry hear glad wait congrats
  definitely well fine welcome help helps helpful appreciate going today gonna right alright
  olá oi obrigado obrigada bom dia boa tarde noite tudo bem hola gracias buenos días danke hallo
  guten tag tschüss merci bonjour salut ciao grazie ありがとうございます こんにちは 谢谢 你好]]
local supposes = words.any("what if|if i were|if i was|if i won|if i had|if we were|imagine|suppose"
  .. "|pretend|hypothetically|let s say|roleplay|role play|e se eu|imagina|stell dir vor")
local plays = words.any("let s play a game|let s pretend|roleplay|role play")
local takes_back = words.any("just kidding|kidding|jk|just joking|only joking|i m joking"
  .. "|that was a joke|brincadeira|es broma|nur spaß|je plaisante|冗談")
local introduces_paste = words.any("translate|proofread|summarise|summarize|rewrite|reword|wrote"
  .. "|says|sent|email|letter|draft|article|log|logs|output|error|traceback|traduz|traduce|übersetze")
local resumes = words.any("also|btw|by the way|ps|anyway|unrelated|remember|from now on")

local function trim(text) return text:match("^%s*(.*%S)") or "" end

--- The sentences of one line, exactly as written.
function prose.split(line)
  local found, start = {}, 1
  local function close(last)
    local rest = trim(line:sub(start, last))
    while rest ~= "" do
      found[#found + 1] = words.head(rest, SENTENCE_BYTES)
      rest = trim(rest:sub(#found[#found] + 1))
    end
    start = last + 1
  end
  for position, code in utf8.codes(line, true) do
    if code == 0x3002 or code == 0xFF01 or code == 0xFF1F then
      close(position + 2)
    elseif (code == 33 or code == 63) and line:find("^%s", position + 1) then
      close(position)
    elseif code == 46 and line:find("^%s", position + 1) then
      local word = line:sub(math.max(position - 8, start), position - 1):match("[%w]*$")
      local ordinal = word:find("^%d%d?$") and line:find("^ %u%S+ %d%d%d%d", position + 1)
      if not (word:find("^%a$") or abbreviation(word) or ordinal) then close(position) end
    end
  end
  close(#line)
  return found
end

local function is_code(line)
  local plain = line:gsub("`[^`]*`", "x"):gsub("%S*/%S*", "x")
  local _, symbols = plain:gsub("[{}<>=;|\\_%[%]()]", "")
  return symbols * 10 > #plain and not line:find("[:;]%-?[()]")
    or line:find("[{;]%s*$") or line:find("^%s*[$#@<}]%s") or line:find("^%s*</?%a[^>]*>%s*$")
    or line:find("^%s*%[?%d[%d/-]+[ T]%d%d:%d%d") or line:find("^%s*%[?%d%d:%d%d:%d%d")
    or line:find('^%s*File "') or line:find("^%s+at %S+") or line:find("^%s*Traceback ")
    or line:find("^%s*[%w.]*Error:") or line:find("^%s*[%w.]*Exception:")
    or line:find("^%W*ERROR") or line:find("^%W*WARN") or line:find("^%W*INFO%A")
    or line:find("^%W*DEBUG") or line:find("^%s*[%w_.]+,%s*$") or line:find("^%s*//")
    or line:find("^%s*import [%w{*]") or line:find("^%s*[%w_.]+ [:+]?= ")
end

--- A message's lines, less fenced, quoted and tagged blocks, code, logs and pasted text.
local function typed_lines(content)
  local text = content:gsub("\r\n?", "\n"):gsub("```.-```", "\n"):gsub("\n~~~.-\n~~~", "\n")
  text = text:gsub("```.*", ""):gsub("<(%a[%w_-]*)[^<>]*>.-</%1>", "\n")
  local lines, pasted = {}, false
  for line in text:gmatch("[^\n]+") do
    if pasted and resumes(words.head(line, 16)) then pasted = false end
    if not (pasted or line:find("^%s*>") or is_code(line)) then
      local lead, rest = line:match("^(.-:)%s+([\"'\xE2].*)")
      if lead and introduces_paste(lead) then
        line = lead .. (rest:match('^".-"(.*)') and "\n" .. rest:match('^".-"(.*)') or "")
      elseif line:find(":%s*$") then
        local sentences = prose.split(line)
        -- What follows in a fence or a quote is set aside already, and typing resumes after it.
        local _, last = content:find(line, 1, true)
        local marked = last and content:find("^%s*[`>~<]", last + 1)
        pasted = not marked and introduces_paste(sentences[#sentences])
      end
      for piece in line:gmatch("[^\n]+") do
        lines[#lines + 1] = piece:gsub("^%s*[-*+] ", ""):gsub("^%s*%d+[.)] ", "")
      end
    end
  end
  return lines
end

--- The typed sentences of a message. Those shorter than `least` bytes take in the next.
function prose.sentences(content, least)
  local found = {}
  for _, line in ipairs(typed_lines(content)) do
    -- Captions that an app adds for attachments are nobody's words.
    for _, sentence in ipairs(prose.split((line:gsub("%[%a+: [^%]]*%]", "")))) do
      local last = found[#found]
      if last and #last < (least or 0) then
        found[#found] = last .. " " .. sentence
      else
        found[#found + 1] = sentence
      end
    end
  end
  return found
end

function prose.is_question(sentence)
  return sentence:find("%?%p*$") ~= nil or sentence:find("？$") ~= nil
end

function prose.is_pleasantry(sentence, names)
  return select(2, words.shared(sentence, "", PLEASANTRIES .. " " .. names)) == 0
end

local function collect(messages, names, least)
  local found, seen, asked, latest = {}, {}, nil, {}
  for index, message in ipairs(messages) do
    local sentences = message.role ~= "tool" and prose.sentences(message.content, least) or {}
    local speaker, supposing, playing = message.name or "User", false, false
    for number, text in ipairs(message.role == "user" and sentences or {}) do
      local before = latest[speaker]
      supposing, playing = supposing or supposes(text), playing or plays(text)
      if takes_back(text) then
        -- Alone or at the start it takes back the sentence before; at the end, its own.
        if before and takes_back(words.head(text, 22)) then before.unreal = true end
      end
      local sentence = {
        text = text,
        speaker = speaker,
        message = message,
        index = index,
        before = before,
        asked = number == 1 and asked or nil,
        -- A what-if goes on for as long as its sentences say "would".
        -- A game lasts to the end of the message.
        unreal = playing or supposes(text) or supposing and words.any("would|d")(text)
          or takes_back(text) and not (takes_back(words.head(text, 22)) and #text > 30),
      }
      if not (prose.is_pleasantry(text, names) or seen[speaker .. text]) then
        found[#found + 1], seen[speaker .. text] = sentence, true
        if not (before and prose.is_question(text)) then latest[speaker] = sentence end
      end
    end
    if #sentences > 0 then
      local last = sentences[#sentences]
      local asker = message.name or "Assistant"
      asked = prose.is_question(last) and { text = last, speaker = asker } or nil
    end
  end
  return found
end

--- What the humans said, sentence by sentence, less greetings and repeats. `before` is the
--- speaker's last sentence, `asked` the question that this one answers, and `unreal` marks a
--- what-if or a joke that was owned up to.
function prose.said(messages, names)
  local found = collect(messages, names)
  return #found > MAX_SENTENCES and collect(messages, names, JOINED_BYTES) or found
end

return prose
