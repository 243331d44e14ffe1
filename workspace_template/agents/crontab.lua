-- The agents that run by themselves. Edits take effect at the next tick.
--   { idle_minutes = 30, run = "name" }   for each chat that has been quiet that long
--   { cron = "0 3 * * *", run = "name" }  at these times, in your time zone
--   { after = "other", run = "name" }     when a run of another agent is done
return {
  { idle_minutes = 30, run = "chat-reflection" },
}
