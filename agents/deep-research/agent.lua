-- Researches a question on the web, and hands the findings to deep-research-reflection.
local nudges = require("ghost.nudges")
local template = require("ghost.template")

local function question(args)
  local text = args.prompt or args.question
  if type(text) ~= "string" or not text:find("%S") then
    error("there is no question. Give one with --prompt.")
  end
  return text
end

local function text(description) return { type = "string", description = description } end

return {
  name = "deep-research",
  description = "Researches a question on the web and reports, with sources.",
  label = "research",
  max_iterations = 40,
  limits = { seconds = 1800, tokens = 1000000 },
  tools = { "todo", "knowledge_search", "web_search", "web_fetch" },

  custom_tools = {
    report_findings = {
      description = "Give the final report. This ends the research.",
      terminal = true,
      parameters = {
        type = "object",
        required = { "report", "sources" },
        properties = {
          report = { type = "string", pattern = "\\S", description = "The answer, in Markdown." },
          sources = {
            type = "array",
            description = "The fetched pages that the report rests on.",
            items = {
              type = "object",
              required = { "url" },
              properties = {
                url = { type = "string" },
                title = { type = "string" },
                contribution = text("What it added."),
                quality = { description = "How far it can be trusted, and why." },
              },
            },
          },
          secondary_info = { description = "Useful facts beside the question, as text." },
          negative_info = { description = "What was ruled out or not found, and why, as text." },
        },
      },
      handler = function(ctx, args)
        local findings = {
          report = args.report,
          sources = args.sources,
          secondary_info = args.secondary_info,
          negative_info = args.negative_info,
        }
        ctx:spawn_agent("deep-research-reflection", findings)
        return ctx:save_report(findings).text
      end,
    },
  },

  -- A model marked `small` gets this; any other gets the tool loop below.
  run = function(ctx, args) require("script")(ctx, question(args)) end,

  build = function(_, args)
    return {
      system_prompt = template.render(read_file("prompt.md"), { today = os.date("%Y-%m-%d") }),
      messages = { { role = "user", content = question(args) } },
    }
  end,

  compaction = {
    keep_window = 6,
    instructions = "Sum up this research so far. Keep each finding in the page's own words, with"
      .. " its exact URL, and list what was tried in vain.",
  },

  pre_turn = nudges.compose(
    nudges.iteration_countdown({
      { remaining = 6, message = "{remaining} turns are left. Close the open points." },
      { remaining = 2, message = "Call report_findings now, with what you have." },
    }),
    nudges.temporal({
      after_seconds = 900,
      messages = { "{minutes} minutes have gone. Call report_findings with what you have." },
    })
  ),

  on_end_turn = nudges.tool_gate({
    tools = { "report_findings" },
    message = "You have not finished. Go on, or make a tool call to report_findings.",
    reminders = 3,
  }),
}
