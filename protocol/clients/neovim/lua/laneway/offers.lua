-- Takes the actions that the server offers for a run, a task or a suggestion.

local Server = require('laneway.server')
local say = require('laneway.say')
local task_pages = require('laneway.task')
local view = require('laneway.view')

local M = {}

--- Chosen from the list, these ask again, since they end work, drop it or change the user's branch.
local NEEDS_CONFIRMING = {
  ['run/integrate'] = true,
  ['run/start'] = true,
  ['run/stop'] = true,
  ['suggestion/decline'] = true,
  ['task/revert'] = true,
  ['task/skip'] = true,
}

--- The actions for one subject.
---@class laneway.Offers
---@field name string The subject, as a message names it.
---@field actions laneway.Offer[]
---@field question? string

---@param call laneway.Call
---@param status laneway.Status
---@return laneway.Offers?
local function offers_in(call, status)
  if call.task then
    local task = vim.iter(status.tasks):find(function(candidate)
      return candidate.id == call.task
    end)
    return task and { name = task.id, actions = task.actions, question = task.question }
  end
  local actions = vim.tbl_filter(function(action)
    return action.params.suggestion == call.suggestion
  end, status.actions)
  return { name = call.suggestion and 'the suggestion' or 'the run', actions = actions }
end

--- In a view, a decision on a task or a suggestion is about what the view shows, so its status is not read again.
---@param call laneway.Call
---@param use fun(offers: laneway.Offers)
local function with_offers(call, use)
  local function read(status) ---@param status laneway.Status
    local offers = offers_in(call, status)
    if offers then
      use(offers)
    else
      say.complain(('run %s has no task `%s`'):format(status.run, call.task))
    end
  end
  if call.shown and (call.task or call.suggestion) then
    read(call.shown)
  else
    Server.ask(call.folder, 'run/status', { run = call.run }, say.or_complain(read))
  end
end

--- It goes on with the run, and changes nothing else.
---@param action laneway.Offer
---@return boolean
function M.is_plain_resume(action)
  return action.method == 'run/resume' and vim.tbl_count(action.params) == 1
end

--- Adds the amounts, which a label leaves unsaid.
---@param action laneway.Offer
---@return string
local function describe(action)
  local limits = {}
  local function add(members, prefix)
    for name, value in vim.spairs(members) do
      if type(value) == 'table' then
        add(value, prefix .. name .. '.')
      elseif name ~= 'run' and type(value) ~= 'boolean' then
        limits[#limits + 1] = ('%s%s = %s'):format(prefix, name, value)
      end
    end
  end
  add(action.method == 'run/resume' and action.params or {}, '')
  return #limits == 0 and action.label or ('%s (%s)'):format(action.label, table.concat(limits, ', '))
end

---@param folder string
---@param action laneway.Offer
---@param result any
local function show_result(folder, action, result)
  if action.method == 'run/start' then
    view.open_started(folder, result)
  elseif action.method == 'run/integrate' then
    vim.cmd.checktime()
    say.tell(table.concat({ 'integrated into ' .. result.into, unpack(result.notes or {}) }, '\n'))
  elseif action.method == 'task/checkout' then
    vim.cmd.tabedit({ args = { result.path }, magic = { file = false, bar = false } })
    local conflicts = #result.conflicts > 0 and '; conflict markers are in ' .. table.concat(result.conflicts, ', ')
    say.tell('the work is in ' .. result.path .. (conflicts or ''))
  else
    local task = action.params.task
    local is_waiting = (task or action.params.suggestion) and vim.iter(result.actions or {}):any(M.is_plain_resume)
    local hint = is_waiting and '; go on with :Laneway resume' or ''
    say.tell(('%s: done%s%s'):format(action.label, task and ' for ' .. task or '', hint))
  end
end

--- Sends the parameters as they were offered, so that the server can refuse an action that is out of date.
---@param call laneway.Call
---@param offers laneway.Offers
---@param action laneway.Offer
local function perform(call, offers, action)
  if action.method == 'task/log' then
    return task_pages.open_log({ folder = call.folder, run = action.params.run, task = action.params.task })
  end
  local input = action.input
  local function send(text) ---@param text? string
    if not text or (text == '' and input and input.required) then
      return
    end
    local params = vim.deepcopy(action.params)
    if input and text ~= '' then
      params[input.name] = text
    end
    local function show(result)
      show_result(call.folder, action, result)
    end
    Server.ask(call.folder, action.method, params, say.or_complain(show))
  end
  if not input or call.text ~= '' then
    return send(call.text)
  end
  -- Outside a view, the prompt is the only place where the question can be read.
  local unseen = not call.shown and action.method == 'task/answer' and offers.question
  local wanted = unseen and unseen:gsub('%c', ' ') or input.name .. (input.required and '' or ', optional')
  vim.ui.input({ prompt = ('%s, %s (%s): '):format(action.label, offers.name, wanted) }, send)
end

--- Takes the offered action that a command stands for.
---@param call laneway.Call
---@param is_wanted fun(action: laneway.Offer): boolean
function M.take(call, is_wanted)
  with_offers(call, function(offers)
    local action = vim.iter(offers.actions):find(is_wanted)
    if action then
      return perform(call, offers, action)
    end
    local others = table.concat(vim.tbl_map(describe, offers.actions), '; ')
    local advice = others == '' and '' or '; :Laneway actions has: ' .. others
    say.complain(('`%s` is not offered for %s now%s'):format(call.name, offers.name, advice))
  end)
end

--- Lets the user choose among all that is offered.
---@param call laneway.Call
function M.choose(call)
  with_offers(call, function(offers)
    if #offers.actions == 0 then
      return say.tell(('nothing is offered for %s now'):format(offers.name))
    end
    vim.ui.select(offers.actions, { prompt = 'Actions for ' .. offers.name, format_item = describe }, function(action)
      if action and NEEDS_CONFIRMING[action.method] then
        vim.ui.select({ 'Yes', 'No' }, { prompt = ('%s, %s?'):format(action.label, offers.name) }, function(reply)
          if reply == 'Yes' then
            perform(call, offers, action)
          end
        end)
      elseif action then
        perform(call, offers, action)
      end
    end)
  end)
end

return M
