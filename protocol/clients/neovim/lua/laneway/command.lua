-- Reads and completes the arguments of `:Laneway`.

local Page = require('laneway.page')
local Server = require('laneway.server')
local actions = require('laneway.actions')
local config = require('laneway.config')
local plan = require('laneway.plan')
local say = require('laneway.say')
local view = require('laneway.view')

local M = {}

---@return laneway.Subject
local function subject_here()
  local buf = vim.api.nvim_get_current_buf()
  local folder = plan.is_attached(buf) and vim.fs.root(buf, '.git') or vim.fn.getcwd()
  return Page.subject_here() or { folder = folder }
end

---@param text string
---@return string word, string rest
local function first_word(text)
  return text:match('^%s*(%S*)%s*(.*)$')
end

local function is_installed()
  return vim.fn.executable(config.get().program) == 1
end

---@param arguments string
---@param bang boolean
function M.execute(arguments, bang)
  local name, text = first_word(arguments)
  local action, subject = actions[name], subject_here()
  if not is_installed() then
    say.complain(('`%s` was not found; see :checkhealth laneway'):format(config.get().program))
  elseif name == '' then
    view.open(subject.folder)
  elseif not action then
    say.complain(('there is no action `%s`; see :help :Laneway'):format(name))
  else
    if action.takes == 'task' and text ~= '' then
      subject.task, text = first_word(text)
    end
    action.perform(vim.tbl_extend('force', subject, { name = name, text = text, bang = bang }))
  end
end

---@param before string The arguments before the one that is being completed.
---@return string[]
local function candidates(before)
  local name, rest = first_word(before)
  if name == '' then
    return vim.fn.sort(vim.tbl_keys(actions))
  end
  local takes = actions[name] and actions[name].takes
  local method = takes == 'plan tasks' and 'task/list' or takes == 'task' and rest == '' and 'run/status'
  if not (method and is_installed()) then
    return {}
  end
  local _, result = Server.await(subject_here().folder, method)
  return vim.tbl_map(function(task)
    return task.id
  end, result and result.tasks or {})
end

---@param lead string
---@param line string The command line up to the cursor.
---@return string[]
function M.complete(lead, line)
  local before = line:sub(1, #line - #lead):match('Lan%a*!?(.*)') or ''
  return vim.tbl_filter(function(word)
    return vim.startswith(word, lead)
  end, candidates(before))
end

return M
