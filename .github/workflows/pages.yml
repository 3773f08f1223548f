name: Pages

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

# Runs wait their turn, since each adds to the same branch of results.
concurrency:
  group: pages

jobs:
  build:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # asv places results by their commits, and they are on another branch
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # mkdocstrings wraps long signatures with ruff.
      - run: python -m pip install --group bench --group docs ruff
      - name: Restore earlier results
        run: |
          git worktree add --detach .asv/results
          cd .asv/results
          git switch benchmark-results || git switch --orphan benchmark-results
      # asv starts new graphs whenever a detail of the machine changes, as a runner's kernel does.
      - name: Describe the machine
        run: >-
          asv machine --machine github --cpu "a GitHub runner"
          --os Linux --arch x86_64 --num_cpu any --ram any
      - run: python -m benchmarks.dashboard
      - name: Keep the results
        working-directory: .asv/results
        run: |
          git add --all
          git -c user.name="github-actions[bot]" \
            -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
            commit --allow-empty --message "Measure $GITHUB_SHA"
          git -C "$GITHUB_WORKSPACE" push origin benchmark-results
      - name: Put the dashboard beside the manual
        run: |
          mkdocs build
          cp -R .asv/html build/manual/dashboard
      - uses: actions/upload-pages-artifact@v4
        with:
          path: build/manual

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
