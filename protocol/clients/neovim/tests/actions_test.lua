---@type laneway.Tests
local tests = {}

tests['a question is announced and answered'] = function(project, editor)
  project:script(
    'agent',
    [[hold a; grep -q 'answer: 80 | "x"' && touch x || echo LANEWAY_QUESTION: Which of $(seq 99)?]]
  )
  project:tasks('a')
  editor:type(':Laneway run<CR>')
  editor:shows('\nrunning +a ')
  project:release('a')
  editor:says('a asks: Which of 1 2 [%d ]*…')
  editor:shows('paused.*\nasking +a [^\n]*\n +Which of [%d ]* 99%?$')
  editor:type('Ga80 | "x"<CR>')
  editor:says('Answer: done for a; go on with :Laneway resume')
  editor:type('C')
  editor:shows('completed')
end

tests['a task is steered, and the run is paused, stopped and resumed'] = function(project, editor)
  project:script('agent', 'hold $T; cat > $T')
  project:tasks('a', 'b needs = ["a"]')
  editor:type(':Laneway run<CR>')
  editor:point_at('pending', 'b')
  editor:type('sUse tabs<CR>')
  editor:says('Tell its agent: done for b')
  editor:point_at('running', 'a')
  editor:type('P')
  editor:says('Pause: done')
  project:release('a')
  editor:shows('paused  1/2')
  editor:type('C')
  editor:point_at('running', 'b')
  editor:type('S<CR>')
  editor:shows('stopped  1/2')
  project:release('b')
  editor:type(':Laneway resume<CR>')
  editor:shows('completed')
  assert(project:sh(('git show laneway/%s:b'):format(project:status().run)):find('Use tabs'))
end

tests['failed tasks are retried, skipped and accepted'] = function(project, editor)
  project:script('agent', 'case $T in a) grep -q "Try harder";; b) false;; esac && echo x > $T')
  project:tasks('a', 'b', 'c scope = ["elsewhere/**"]')
  editor:type(':Laneway run<CR>')
  editor:shows('failed  0/3')
  editor:type(':Laneway retry a Try harder<CR>')
  editor:point_at('failed', 'b')
  editor:type('x<CR>:Laneway accept c It belongs there<CR>')
  editor:says('Retry: done for a')
  editor:says('Accept the work: done for c')
  editor:point_at('skipped', 'b')
  editor:type('C')
  editor:shows('completed  2/3')
  editor:point_at('skipped', 'b')
  editor:type('r<CR>')
  editor:shows('\npending +b ')
end

tests['a task shows its commands, and starts once it is approved'] = function(project, editor)
  project:script('agent', 'hold $T; touch $T')
  project:tasks('a', 'deploy needs = ["a"]\napproval = true\nchecks = ["test -e deploy"]')
  editor:type(':Laneway run<CR>')
  editor:point_at('running', 'a')
  project:release('a')
  project:release('deploy')
  editor:says('deploy [^\n]*approv')
  editor:shows('paused  1/2.*\napproval +deploy.*\n +%$ test %-e deploy$')
  editor:point_at('approval', 'deploy')
  editor:type('A')
  editor:says('Approve: done for deploy; go on with :Laneway resume')
  editor:type('C')
  editor:shows('completed  2/2')
end

tests['a suggestion shows its commands, and is declined or approved'] = function(project, editor)
  local tasks = {
    { id = 'small', run = 'touch small\ntrue', checks = { 'test -e small' } },
    { id = 'rest', prompt = 'Mind the edges.' },
  }
  project:write('../draft', vim.json.encode({ reason = 'Too large.', tasks = tasks, supersede = { big = { 'rest' } } }))
  project:script('agent', 'case $T in big) hold big; false;; rest) touch rest;; *) cat ~/draft;; esac')
  project:sh([[sed -i '1i replan = "suggest"' laneway.toml]])
  project:tasks('big')
  editor:type(':Laneway run<CR>')
  editor:point_at('running', 'big')
  project:release('big')
  editor:says('Laneway: suggestion 1')
  editor:shows(
    'paused.*%+ small[^\n]*\n +%$ touch small\n +> true\n +%$ test %-e small\n.*│ Mind the edges.\n +%- big$'
  )
  editor:type('GX<CR>')
  editor:says('Decline suggestion 1: done')
  editor:type('C')
  editor:shows('failed  0/1')

  editor:type(':Laneway! resume<CR>')
  editor:shows('paused.*\nsuggestion +Too large')
  editor:type('GA')
  editor:says('Approve suggestion 2: done; go on with :Laneway resume')
  editor:type('C')
  editor:shows('completed  3/3.*big[^\n]*replaced by rest')
end

tests['a run with no checks is integrated only with a bang'] = function(project, editor)
  project:write('laneway.toml', '[agents.a]\ncommand = ["agent"]')
  project:tasks('a', 'b')
  editor:type(':Laneway run a<CR>')
  editor:shows('completed  1/1 landed  unverified')
  editor:type(':Laneway integrate<CR>')
  editor:says('not offered.*Bring in what landed, unverified')
  editor:type(':Laneway! integrate<CR>')
  editor:says('integrated into main')
end

tests['an answer is refused once the agent has asked something else'] = function(project, editor)
  project:script('agent', 'grep -q "Use UTC" && echo LANEWAY_QUESTION: Drop it? || echo LANEWAY_QUESTION: Which zone?')
  project:tasks('a')
  editor:lua('vim.ui.input = function(_, reply) _G.reply = reply end')
  editor:type(':Laneway run<CR>')
  editor:shows('paused.*Which zone')
  editor:type('Ga')
  editor:expect('type(_G.reply)', 'function')
  project:sh('laneway answer a "Use UTC" && laneway resume --detach')
  editor:shows('Drop it')
  editor:lua('reply("Yes")')
  editor:says('now asks another question: Drop it')
end

tests['a spent budget is raised from the list of actions'] = function(project, editor)
  project:script('agent', 'hold a; touch a')
  project:tasks('a')
  project:sh('laneway run --detach --budget-time 2s')
  editor:type(':Laneway<CR>')
  editor:shows('paused')
  project:release('a')
  editor:will_choose('^Go on with a higher budget %(budget%.time = ')
  editor:type('ggm')
  editor:shows('completed')
end

tests['the list of actions opens a log and saved work, and starts over'] = function(project, editor)
  project:script('agent', 'echo Working hard; touch a')
  project:script('check', '[ ! -e a ] || [ -e ~/mended ]')
  project:tasks('a')
  editor:type(':Laneway run<CR>')
  editor:shows('failed  0/1')
  editor:will_choose('See why')
  editor:type(':Laneway actions a<CR>')
  editor:shows('Working hard')
  editor:will_choose('Open its work')
  editor:type('q:Laneway actions a<CR>')
  editor:says('the work is in')
  editor:expect('vim.uv.fs_stat(vim.fn.expand("%:p") .. "/a") ~= nil', 'true')

  -- Netrw leaves the message of an error that it has silenced.
  editor:lua('vim.v.errmsg = ""')
  project:write('../mended', '')
  editor:will_choose('Start over', 'Yes')
  editor:type(':tabclose<CR>ggm')
  editor:shows('completed  1/1')
end

tests['mistakes are explained'] = function(project, editor)
  editor:type(':Laneway<CR>')
  editor:shows('tasks%.toml')
  project:tasks('a')
  project:sh('laneway run')
  editor:shows('completed')
  for command, complaint in pairs({
    ['dance'] = 'there is no action `dance`',
    ['retry'] = 'name a task',
    ['log nope'] = 'has no task `nope`',
    ['answer a yes'] = '`answer` is not offered for a',
    ['decline'] = 'cursor on a suggestion',
    ['check'] = 'not a file',
  }) do
    editor:type(('gg:Laneway %s<CR>'):format(command))
    editor:says(complaint)
  end
  editor:lua('vim.g.laneway = { program = "absent" }')
  editor:type(':Laneway<CR>')
  editor:says('`absent` was not found')
end

tests['actions and tasks are completed'] = function(project, editor)
  project:tasks('alpha', 'beta')
  project:sh('laneway run --only beta')
  for line, words in pairs({
    ['Laneway re'] = 'resume retry',
    ['Laneway! run beta '] = 'alpha beta',
    ['Laneway log '] = 'beta',
    ['Laneway steer beta '] = '',
  }) do
    local found = table.concat(editor:eval(('vim.fn.getcompletion(%q, "cmdline")'):format(line)), ' ')
    assert(found == words, line .. ': ' .. found)
  end
end

tests['checkhealth says what would stop a run'] = function(project, editor)
  project:tasks('a')
  editor:type(':checkhealth laneway<CR>')
  editor:shows('OK laneway %d.*OK plan: 1 open task')
  project:write('laneway.toml', 'jobz = 1')
  editor:type(':checkhealth laneway<CR>')
  editor:shows('ERROR settings: [^\n]*jobz')
  editor:lua('vim.g.laneway = { program = "absent" }')
  editor:type(':checkhealth laneway<CR>')
  editor:shows('ERROR `absent` was not found')
end

tests['the help has tags, and names every action'] = function(project, editor)
  local help = table.concat(vim.fn.readfile('doc/laneway.txt'), '\n')
  for _, action in ipairs(editor:eval('vim.fn.getcompletion("Laneway ", "cmdline")')) do
    assert(help:find('\n:Laneway%S* ' .. action .. ' '), action)
  end
  project:sh('mkdir doc')
  project:write('doc/laneway.txt', help)
  editor:type(':helptags doc<CR>:set runtimepath^=.<CR>:Laneway<CR>g?')
  editor:expect('vim.fn.getline(".")', '%*laneway%-view%*')
end

return tests
