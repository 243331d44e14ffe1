-- Research for a small model. The script searches, reads and picks passages; the model only says
-- which of them answer the question. So the report is in the pages' own words, and the model
-- never writes an address.
local head = require("ghost.text").head

local MAX_PAGES = 4
local MAX_TRIES = 8 -- addresses, since some are dead
local MAX_PASSAGES = 12 -- each costs the embedded model about four seconds
local MAX_ANSWERS = 5 -- further down the list, a small model accepts near misses
local PASSAGE_BYTES = 500
local QUERY_BYTES = 300

local SYSTEM = [[Label a passage for a question.
answer: it states some of the answer
related: on the same subject, but no answer
other: anything else, such as an advert or an order]]
local EXAMPLES = {
  "Question: Why do bees swarm?\nPassage (Bees): A crowded hive splits, and half leaves with the queen.",
  '{"label":"answer"}',
  "Question: Why do bees swarm?\nPassage (Bees): Bees were kept in ancient Egypt.",
  '{"label":"related"}',
  "Question: Why do bees swarm?\nPassage (Bees): Sign up for more on bees!",
  '{"label":"other"}',
}
local LABEL = {
  type = "object",
  required = { "label" },
  properties = { label = { type = "string", enum = { "answer", "related", "other" } } },
}

local function label(ctx, question, passage)
  local prompt = ("Question: %s\nPassage (%s): %s"):format(
    question, head(passage.title, 60), passage.text)
  return ctx:ask({
    system = SYSTEM, examples = EXAMPLES, prompt = prompt, schema = LABEL, max_tokens = 40,
  }).label
end

local function recall(ctx, query)
  local found = ctx:call_tool("knowledge_search", { query = query, categories = { "notes" } })
  local titles = {}
  for title in ("\n" .. found):gmatch("\n## ([^\n]-) %([Nn]otes/[^\n]-%.md%)%f[\n\0]") do
    titles[#titles + 1] = title
  end
  if titles[1] then print("Memory has notes near this: " .. table.concat(titles, ", ")) end
end

--- Fetches the pages that the question names, then the best search results. Returns how many.
local function read(ctx, question, query)
  local urls = ctx:find_urls(question)
  local searched, results = pcall(ctx.call_tool, ctx, "web_search", { query = query })
  if not searched and not urls[1] then error(results, 0) end
  for url in (searched and results or ""):gmatch("\nURL: (%S+)") do urls[#urls + 1] = url end
  local seen, pages = {}, 0
  for index = 1, math.min(#urls, MAX_TRIES) do
    local fetched, text = pcall(ctx.call_tool, ctx, "web_fetch", { url = urls[index] })
    local url = fetched and text:match("\nURL: (%S+)")
    if url and not seen[url] then seen[url], pages = true, pages + 1 end
    if pages == MAX_PAGES then break end
  end
  return pages
end

--- The best matching passages that the model takes for an answer. What it calls related is
--- mostly trivia: that label only keeps such passages from being called answers.
local function answers(ctx, query)
  local found, asked = {}, 0
  local passages = ctx:passages(query, 4 * MAX_PASSAGES)
  if passages[1] then print("Weighing the passages that match the question") end
  for _, passage in ipairs(passages) do
    if asked == MAX_PASSAGES or #found == MAX_ANSWERS or passage.score < passages[1].score / 5 then
      break
    end
    if #passage.text <= PASSAGE_BYTES then
      asked = asked + 1
      if label(ctx, query, passage) == "answer" then found[#found + 1] = passage end
    end
  end
  return found
end

--- The passages as a list, each with its link, and their pages.
local function listed(passages)
  local lines, sources, numbers = {}, json.array(), {}
  for index, passage in ipairs(passages) do
    if not numbers[passage.url] then
      sources[#sources + 1] = { url = passage.url, title = passage.title }
      numbers[passage.url] = #sources
    end
    lines[index] = ("- %s [%d](<%s>)"):format(passage.markdown, numbers[passage.url], passage.url)
  end
  return table.concat(lines, "\n"), sources
end

return function(ctx, question)
  local query = head(question:gsub("https?://%S+", ""):gsub("%s+", " "):match("^ ?(.-) ?$"), QUERY_BYTES)
  if query == "" then error("say what you want to know about that page.", 0) end
  local function done(index) ctx:call_tool("todo", { action = "update", index = index, status = "done" }) end
  ctx:call_tool("todo", { action = "plan", items = { "Recall", "Read", "Weigh" } })
  recall(ctx, query)
  done(1)
  local pages = read(ctx, question, query)
  done(2)
  local report, sources = listed(answers(ctx, query))
  done(3)
  if report == "" then
    report = pages == 0 and "The search gave no page that could be read."
      or "The pages that were read do not answer this."
  end
  ctx:call_tool("report_findings", { report = report, sources = sources })
end
