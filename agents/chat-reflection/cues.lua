-- What a sentence's form gives away. A small model rewords well but labels poorly, so where a cue
-- is clear it decides, and often saves the call.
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
local FILLERS = any("please|and|also|oh|ok|okay|so|but|btw")

local function opening(text)
  local lower = words.split(text)
  local first = 1
  while lower[first] and FILLERS(lower[first]) do first = first + 1 end
  return table.concat(lower, " ", first, math.min(first + 1, #lower))
end

local orders = any("always|never|don t|do not|stop|be|i want|i d|your|call")
local idiom = any("never mind|never had|never been|never heard|never thought|always been")

--- The kind of a sentence that needs no model, or nil.
function cues.certain(sentence)
  local text, start = sentence.text, opening(sentence.text)
  if prose.is_question(text) then
    if discloses(text) or habitual(text) or standing(text) or #text > 120 then return nil end
    local chatty = personal(text) and not polite(text) or not sentence.message.operator
    return (chatty or select(2, words.shared(text, "")) < 2) and "chat" or "task"
  end
  if undecided(text) then return "open" end
  if not sentence.message.operator or idiom(start) then return nil end
  if start:find("^always ") or start:find("^never ") then
    local verb = start:match(" (.*)")
    return not (verb:find("ed$") or verb:find("ing$") or verb == "a") and "rule" or nil
  end
end

--- The model's label, mended by what the sentence shows.
function cues.mended(sentence, kind, about)
  local text, start = sentence.text, opening(sentence.text)
  local ordering = orders(start) and not start:find("^%a+ be$")
  if sentence.message.operator then
    if character(text) and (ordering or standing(text)) then return "persona" end
    local request = kind == "task" or kind == "rule" or addresses(text)
    if request and (standing(text) or habitual(text) and not idiom(text)) then return "rule" end
    if (start:find("^stop ") or start:find("^do")) and ordering and addresses(text:gsub("[Pp]lease", "")) then
      return "rule"
    end
  end
  if kind == "person" and not about then kind = "self" end
  if (kind == "self" or kind == "project") and decided(text) then return "plan" end
  return kind
end

return cues
