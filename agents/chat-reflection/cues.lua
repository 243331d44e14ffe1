-- What a sentence's form gives away. A small model rewords well but labels poorly, so where a cue
-- is clear it decides, and often saves the call.
local dates = require("ghost.dates")
local prose = require("prose")
local words = require("words")

local any = words.any
local cues = {}

cues.corrects = any("actually|sorry|correction|i meant|no longer|anymore|any more|instead|now"
  .. "|moved|switched|changed|quit|stopped|scratch that|make that|wait|afinal|agora|já não|mudei"
  .. "|ahora|ya no|mudé|jetzt|nicht mehr|umgezogen|doch|maintenant|en fait|déménagé")
cues.someone = any("he|she|his|her|him|ele|ela|él|ella|er|il|elle")
cues.something = any("they|their|them|it|its|there")
cues.speaker = any("i|my|me|mine|we|our|us")

local discloses = any("my|our|i m|i am|i have|i ve|since|because|meu|minha|mi|mein|meine|mon|ma")
local personal = any("you|your|u|estás|tal|geht|vas")
local polite = any("can you|could you|would you|will you|do you know")
local undecided = any("haven t decided|not decided|undecided|not sure whether|not sure if"
  .. "|can t decide|still deciding|yet to decide|não decidi|no he decidido|noch nicht entschieden")
local decided = any("i ll|we ll|i will|we will|m going to|re going to|am going to|are going to"
  .. "|decided|chose|agreed|settled on|going with|decidi|decidimos|entschieden|décidé")
local standing = any("from now on|going forward|in future|in the future|a partir de agora"
  .. "|a partir de ahora|ab jetzt|ab sofort|désormais")
local habitual = any("always|never|every time|whenever|in general|by default|everything|sempre"
  .. "|nunca|siempre|immer|nie|toujours|jamais")
local character = any("call you|your name is|your name will|call yourself|your tone|you to be"
  .. "|be more|be less|be a bit|be a little|your personality")
local addresses = any("you|your|answers|replies|responses|please|por favor|bitte")
local laughs = any("lol|lmao|rofl")
local relation = any("sister|brother|mother|mum|mom|father|dad|wife|husband|partner|son|daughter"
  .. "|friend|boss|manager|colleague|mãe|pai|irmã|irmão|filho|filha|marido|madre|padre|hermana"
  .. "|hermano|hijo|hija|mutter|vater|schwester|bruder|sohn|tochter|frau|mann|mère|père|fils|fille")
local FILLERS = any("please|and|also|oh|ok|okay|so|but|btw")

local function opening(text)
  local lower = words.split(text)
  local first = 1
  while lower[first] and FILLERS(lower[first]) do first = first + 1 end
  return table.concat(lower, " ", first, math.min(first + 1, #lower))
end

local orders = any("always|never|don t|do not|stop|be|i want|i d|your|call")
local idiom = any("never mind|never had|never been|never heard|never thought|always been")

--- The name in "my sister Rita".
function cues.relative(text)
  local lower, written = words.split(text)
  for index = 2, #lower do
    local name = written[index]
    local follows = relation(lower[index - 1])
      and text:find(written[index - 1] .. " " .. name, 1, true)
    if follows and #name > 1 and words.is_capitalised(name) then return name end
  end
end

--- Between people, an exclamation or a word to "you" that names nobody and nothing is cheering on.
local function is_cheer(sentence)
  local text = sentence.text
  local _, english = words.is_foreign(text)
  local named = text:gsub("[, ]+%u%l+[!.]+$", ""):find(" %u%l") or text:find("%d")
  return english and (text:find("!$") or personal(text))
    and not (named or cues.speaker(text) or cues.someone(text))
    and not dates.find(text, sentence.message.created_at)[1]
end

--- The kind of a sentence that needs no model, or nil.
function cues.certain(sentence)
  local text, start = sentence.text, opening(sentence.text)
  if prose.is_question(text) then
    if discloses(text) or habitual(text) or standing(text) or #text > 120 then return nil end
    local chatty = personal(text) and not polite(text) or not sentence.message.operator
    return (chatty or select(2, words.shared(text, "")) < 2) and "chat" or "task"
  end
  if laughs(text) and not decided(text) and #text < 60 then return "chat" end
  if not sentence.message.operator and is_cheer(sentence) then return "chat" end
  if undecided(text) then return "open" end
  if not sentence.message.operator or idiom(start) then return nil end
  if start:find("^always ") or start:find("^never ") then
    local verb = start:match(" (.*)")
    return not (verb:find("ed$") or verb:find("ing$") or verb == "a") and "rule" or nil
  end
end

--- The model's label, mended by what the sentence shows.
function cues.mended(sentence, kind, about, context)
  local text, start = sentence.text, opening(sentence.text)
  local ordering = orders(start) and not start:find("^%a+ be$")
  if sentence.message.operator then
    if character(text) and (ordering or standing(text)) then return "persona" end
    local request = kind == "task" or kind == "rule" or addresses(text)
    if request and (standing(text) or habitual(text) and not idiom(text)) then return "rule" end
    local forbids = ordering and (start:find("^stop ") or start:find("^do"))
    if forbids and addresses(text:gsub("[Pp]lease", "")) then return "rule" end
  end
  if decided(text) and dates.find(text, sentence.message.created_at)[1] and kind == "chat"
    and select(2, words.shared(text, "going")) > 2 then
    return "plan"
  end
  if kind == "rule" and cues.relative(text) and not ordering then return "person" end
  if kind == "rule" and select(2, words.shared(text, "", "ok okay")) < 2 then return "chat" end
  if kind == "self" and #text < 60 and text:find("%f[%a][Jj]ust %a+ing ") then return "chat" end
  if kind == "person" and not about then kind = "self" end
  if kind == "self" then
    -- What says nothing of its speaker, and answers no question, is not about them.
    local _, english = words.is_foreign(text)
    local answers = context and select(2, words.shared(text, "")) > 1
    if english and not (cues.speaker(text) or answers or text:find(" %u%l")) then return "chat" end
  end
  if (kind == "self" or kind == "project") and decided(text) then return "plan" end
  return kind
end

return cues
