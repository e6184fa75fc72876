-- A task's log and its diff, live.

local Page = require('laneway.page')
local Server = require('laneway.server')
local render = require('laneway.render')
local say = require('laneway.say')

local M = {}

local MAX_CHECK_ROWS = 1000

--- Shows a method's result for the page's task, now and whenever the returned function is called.
---@param page laneway.Page
---@param method string
---@param show fun(result: any)
---@return fun()
local function query(page, method, show)
  vim.keymap.set('n', 'q', '<C-w>c', { buffer = page.buf, nowait = true })
  return page.server:refresher(method, function()
    return { run = page.subject.run, task = page.subject.task }
  end, say.or_complain(show))
end

--- Subscribes from the present on, and only then reads, so that nothing falls between the two.
---@param page laneway.Page
---@param options { output: boolean }
---@param refresh fun()
local function subscribe(page, options, refresh)
  local function from(status) ---@param status laneway.Status
    local params = { run = status.run, after = status.seq, output = options.output }
    page.server:request('run/subscribe', params, say.or_complain(refresh))
  end
  page.server:request('run/status', { run = page.subject.run }, say.or_complain(from))
end

--- The agent's lines are read from the stored log, which has no gaps or repeats. It holds only the checks that failed,
--- so the output of those at work is kept here.
---@param page laneway.Page
local function load_log(page)
  local checks = {} ---@type laneway.Row[]
  local refresh = query(page, 'task/log', function(result)
    page:show(vim.list_extend(render.text(result.log), checks), { tail = true })
  end)
  page.server:on('run/output', function(output) ---@param output laneway.Output
    if not vim.list_contains(output.tasks, page.subject.task) then
      return
    end
    if output.check then
      for _, row in ipairs(render.text(output.text)) do
        checks[#checks + 1] = { text = ('[%s] %s'):format(output.check, row.text) }
      end
      checks = vim.list_slice(checks, math.max(1, #checks - MAX_CHECK_ROWS + 1))
    end
    refresh()
  end)
  page.server:on('run/event', function(event) ---@param event laneway.Event
    if event.task == page.subject.task then
      checks = (event.type == 'task.rejected' or event.type == 'task.started') and {} or checks
      refresh()
    end
  end)
  subscribe(page, { output = true }, refresh)
end

---@param page laneway.Page
local function load_diff(page)
  local refresh = query(page, 'task/diff', function(result)
    local note = result.truncated and '\n# The rest is cut off.' or ''
    page:show(render.text(result.diff == '' and '# No work is saved yet.' or result.diff .. note))
  end)
  page.server:on('run/event', function(event) ---@param event laneway.Event
    if event.task == page.subject.task then
      refresh()
    end
  end)
  subscribe(page, { output = false }, refresh)
end

---@param title string
---@param kind laneway.PageKind
---@return fun(subject: laneway.Subject)
local function opener(title, kind)
  return function(subject)
    local function open(status) ---@param status laneway.Status
      local has_task = vim.iter(status.tasks):any(function(task)
        return task.id == subject.task
      end)
      if not has_task then
        return say.complain(('run %s has no task `%s`'):format(status.run, subject.task))
      end
      local pinned = { folder = subject.folder, run = status.run, task = subject.task }
      Page.open(('%s/%s/%s'):format(status.run, title, subject.task), pinned, kind)
    end
    Server.ask(subject.folder, 'run/status', { run = subject.run }, say.or_complain(open))
  end
end

M.open_log = opener('log', { filetype = 'lanewaylog', hidden = 'wipe', load = load_log })
M.open_diff = opener('diff', { filetype = 'diff', hidden = 'wipe', load = load_diff })

return M
