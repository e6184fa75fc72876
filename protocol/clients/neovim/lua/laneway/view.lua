-- The tasks of a run, live. With no run yet, those of the plan.

local Page = require('laneway.page')
local render = require('laneway.render')
local say = require('laneway.say')

local M = {}

local NOT_FOUND = 1004
local NEWSWORTHY = {
  ['approval.requested'] = true,
  ['run.finished'] = true,
  ['suggestion.made'] = true,
  ['task.asked'] = true,
  ['task.failed'] = true,
}

--- Keys that start work, drop it or change the user's branch leave their command to be confirmed with Enter.
local KEYS = {
  ['<CR>'] = '<Cmd>Laneway log<CR>',
  ['g?'] = '<Cmd>help laneway-view<CR>',
  A = '<Cmd>Laneway approve<CR>',
  C = '<Cmd>Laneway resume<CR>',
  I = ':Laneway integrate',
  P = '<Cmd>Laneway pause<CR>',
  R = ':Laneway run',
  S = ':Laneway stop',
  X = ':Laneway decline',
  a = '<Cmd>Laneway answer<CR>',
  d = '<Cmd>Laneway diff<CR>',
  m = '<Cmd>Laneway actions<CR>',
  o = '<Cmd>Laneway source<CR>',
  q = '<C-w>c',
  r = '<Cmd>Laneway retry<CR>',
  s = '<Cmd>Laneway steer<CR>',
  x = ':Laneway skip',
}

---@param page laneway.Page
local function show_plan(page)
  page.server:request('task/list', {}, function(problem, plan)
    if not page.subject.run then
      page:show(problem and render.text(problem.message) or render.plan(plan))
    end
  end)
end

---@param page laneway.Page
local function load(page)
  local server, pinned = page.server, page.subject.run
  local followed ---@type { run: string, subscription?: integer }?

  ---@param status laneway.Status
  local function follow(status)
    if followed and followed.subscription then
      server:request('run/unsubscribe', { subscription = followed.subscription }, say.or_complain())
    end
    local latest = { run = status.run }
    followed = latest
    local function remember(result)
      latest.subscription = result.subscription
    end
    server:request('run/subscribe', { run = status.run, after = status.seq }, say.or_complain(remember))
  end

  local refresh = server:refresher('run/status', function()
    return { run = pinned }
  end, function(problem, status)
    if problem and problem.code == NOT_FOUND and not pinned then
      show_plan(page)
    elseif problem then
      page:show(render.text(problem.message))
    else
      if status.run ~= (followed and followed.run) then
        follow(status)
      end
      page.subject.run, page.subject.shown = status.run, status
      page:show(render.status(status))
    end
  end)

  server:on('run/changed', refresh)
  server:on('run/event', function(event) ---@param event laneway.Event
    refresh()
    if NEWSWORTHY[event.type] then
      local subject = event.type == 'run.finished' and 'the run has ended:' or event.task
      say.announce(('%s%s'):format(subject and subject .. ' ' or '', event.summary))
    end
  end)
  server:request('run/watch', {}, refresh)

  for key, action in pairs(KEYS) do
    vim.keymap.set('n', key, action, { buffer = page.buf, nowait = true })
  end
end

---@param folder string
---@param run? string The default is whichever run is the latest.
function M.open(folder, run)
  Page.open(run or 'latest', { folder = folder, run = run }, { filetype = 'laneway', hidden = 'hide', load = load })
end

---@param folder string
---@param outline { run?: string, warnings: string[] } The result of `run/start`.
function M.open_started(folder, outline)
  vim.tbl_map(say.tell, outline.warnings)
  if outline.run then
    M.open(folder)
  else
    say.tell('there are no open tasks')
  end
end

return M
