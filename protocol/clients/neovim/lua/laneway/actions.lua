-- What each word after `:Laneway` does.

local Server = require('laneway.server')
local plan = require('laneway.plan')
local say = require('laneway.say')
local task = require('laneway.task')
local view = require('laneway.view')

---@class laneway.Call: laneway.Subject
---@field folder string
---@field text string What follows the action, and its task if it takes one.
---@field bang boolean

---@class laneway.Action
---@field takes? 'task'|'plan tasks'
---@field perform fun(call: laneway.Call)

---@param call laneway.Call
---@param method string
---@param params table
---@param done string|fun(result: any): string
local function change(call, method, params, done)
  local function confirm(result)
    local hint = result.state == 'paused' and (params.task or params.suggestion) and '; go on with :Laneway resume'
      or ''
    say.tell((type(done) == 'string' and done or done(result)) .. hint)
  end
  Server.ask(call.folder, method, vim.tbl_extend('force', params, { run = call.run }), say.or_complain(confirm))
end

---@param perform fun(call: laneway.Call)
---@return laneway.Action
local function on_task(perform)
  return {
    takes = 'task',
    perform = function(call)
      if call.task then
        perform(call)
      else
        say.complain('name a task, or put the cursor on one')
      end
    end,
  }
end

--- An action that sends a text, and asks for it if none was given.
---@param how { method: string, member: string, prompt: string, done: string }
---@return laneway.Action
local function with_text(how)
  return on_task(function(call)
    local function send(text) ---@param text? string
      if text and text ~= '' then
        change(call, how.method, { task = call.task, [how.member] = text }, how.done:format(call.task))
      end
    end
    if call.text == '' then
      vim.ui.input({ prompt = how.prompt:format(call.task) }, send)
    else
      send(call.text)
    end
  end)
end

---@param call laneway.Call
local function run(call)
  local buf = vim.api.nvim_get_current_buf()
  local sources = plan.is_attached(buf) and { vim.api.nvim_buf_get_name(buf) } or nil
  if sources and vim.bo[buf].modified then
    return say.complain('save the plan first')
  end
  local params = { sources = sources, only = vim.split(call.text, '[%s,]+', { trimempty = true }), again = call.bang }
  local function started(outline)
    vim.tbl_map(say.tell, outline.warnings)
    if outline.run then
      view.open(call.folder)
    else
      say.tell('there are no open tasks')
    end
  end
  Server.ask(call.folder, 'run/start', params, say.or_complain(started))
end

---@param call laneway.Call
local function choose_run(call)
  local function describe(summary)
    return ('%s  %s  %d/%d landed'):format(summary.run, summary.state, summary.landed, summary.tasks)
  end
  local function choose(list)
    if #list.runs == 0 then
      return say.tell('there are no runs yet')
    end
    vim.ui.select(list.runs, { prompt = 'Run', format_item = describe }, function(chosen)
      if chosen then
        view.open(call.folder, chosen.run)
      end
    end)
  end
  Server.ask(call.folder, 'run/list', {}, say.or_complain(choose))
end

---@param call laneway.Call
local function open_source(call)
  if not call.source then
    return say.complain('put the cursor on a task that comes from a file')
  end
  local buf = vim.fn.bufadd(call.source.path)
  vim.bo[buf].buflisted = true
  if not vim.api.nvim_win_is_valid(vim.fn.bufwinid(buf)) then
    vim.api.nvim_open_win(buf, false, { split = 'above' })
  end
  vim.api.nvim_set_current_win(vim.fn.bufwinid(buf))
  vim.fn.cursor(call.source.line or 1, 1)
end

local approve_task = on_task(function(call)
  change(call, 'task/approve', { task = call.task }, 'approved ' .. call.task)
end)

---@type table<string, laneway.Action>
return {
  run = { takes = 'plan tasks', perform = run },
  runs = { perform = choose_run },
  source = { perform = open_source },
  log = on_task(task.open_log),
  diff = on_task(task.open_diff),
  steer = with_text({ method = 'task/steer', member = 'text', prompt = 'Tell %s: ', done = 'told %s' }),
  answer = with_text({ method = 'task/answer', member = 'text', prompt = 'Answer %s: ', done = 'answered %s' }),
  accept = with_text({ method = 'task/accept', member = 'reason', prompt = 'Why accept %s? ', done = 'accepted %s' }),
  retry = on_task(function(call)
    change(
      call,
      'task/retry',
      { task = call.task, note = call.text ~= '' and call.text or nil },
      'retried ' .. call.task
    )
  end),
  skip = on_task(function(call)
    change(call, 'task/skip', { task = call.task }, 'skipped ' .. call.task)
  end),
  approve = {
    takes = 'task',
    perform = function(call)
      if call.task or not call.suggestion then
        return approve_task.perform(call)
      end
      change(call, 'suggestion/approve', { suggestion = call.suggestion }, 'approved the suggestion')
    end,
  },
  decline = {
    perform = function(call)
      if not call.suggestion then
        return say.complain('put the cursor on a suggestion')
      end
      change(call, 'suggestion/decline', { suggestion = call.suggestion }, 'declined the suggestion')
    end,
  },
  pause = {
    perform = function(call)
      change(call, 'run/pause', {}, 'no more work starts')
    end,
  },
  stop = {
    perform = function(call)
      change(call, 'run/stop', {}, 'stopped')
    end,
  },
  resume = {
    perform = function(call)
      change(call, 'run/resume', { retryFailed = call.bang }, 'resumed')
    end,
  },
  integrate = {
    perform = function(call)
      change(call, 'run/integrate', { unverified = call.bang }, function(result)
        vim.cmd.checktime()
        return table.concat({ 'integrated into ' .. result.into, unpack(result.notes or {}) }, '\n')
      end)
    end,
  },
  check = {
    perform = function()
      if vim.bo.buftype ~= '' or vim.api.nvim_buf_get_name(0) == '' then
        return say.complain('this buffer is not a file')
      end
      plan.attach(vim.api.nvim_get_current_buf())
    end,
  },
}
