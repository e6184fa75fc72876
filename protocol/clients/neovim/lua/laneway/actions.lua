-- What each word after `:Laneway` does.

local Server = require('laneway.server')
local offers = require('laneway.offers')
local plan = require('laneway.plan')
local say = require('laneway.say')
local task = require('laneway.task')
local view = require('laneway.view')

---@class laneway.Call: laneway.Subject
---@field folder string
---@field name string The word after `:Laneway`.
---@field text string What follows the action, and its task if it takes one.
---@field bang boolean

---@class laneway.Action
---@field takes? 'task'|'plan tasks'
---@field perform fun(call: laneway.Call)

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

--- Gives what takes the offered action that has this method.
---@param method string
---@return fun(call: laneway.Call)
local function taking(method)
  return function(call)
    offers.take(call, function(action)
      return action.method == method
    end)
  end
end

--- An action for the run, whatever the cursor is on.
---@param perform fun(call: laneway.Call)
---@return laneway.Action
local function on_run(perform)
  return {
    perform = function(call)
      call.task, call.suggestion = nil, nil
      perform(call)
    end,
  }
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
    view.open_started(call.folder, outline)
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

local approve_task = on_task(taking('task/approve'))

---@type table<string, laneway.Action>
return {
  run = { takes = 'plan tasks', perform = run },
  runs = { perform = choose_run },
  source = { perform = open_source },
  log = on_task(task.open_log),
  diff = on_task(task.open_diff),
  actions = { takes = 'task', perform = offers.choose },
  steer = on_task(taking('task/steer')),
  answer = on_task(taking('task/answer')),
  accept = on_task(taking('task/accept')),
  retry = on_task(taking('task/retry')),
  skip = on_task(taking('task/skip')),
  approve = {
    takes = 'task',
    perform = function(call)
      if call.task or not call.suggestion then
        return approve_task.perform(call)
      end
      taking('suggestion/approve')(call)
    end,
  },
  decline = {
    perform = function(call)
      if not call.suggestion then
        return say.complain('put the cursor on a suggestion')
      end
      taking('suggestion/decline')(call)
    end,
  },
  pause = on_run(taking('run/pause')),
  stop = on_run(taking('run/stop')),
  resume = on_run(function(call)
    offers.take(call, function(action)
      if call.bang then
        return action.params.retryFailed == true
      end
      return offers.is_plain_resume(action)
    end)
  end),
  integrate = on_run(function(call)
    offers.take(call, function(action)
      return action.method == 'run/integrate' and (call.bang or not action.params.unverified)
    end)
  end),
  check = {
    perform = function()
      if vim.bo.buftype ~= '' or vim.api.nvim_buf_get_name(0) == '' then
        return say.complain('this buffer is not a file')
      end
      plan.attach(vim.api.nvim_get_current_buf())
    end,
  },
}
