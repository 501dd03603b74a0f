"""The `postgres` extra: copy the table `orders` to Delta, and from there to `orders_copy`.

python copy_postgres.py postgresql://localhost/shop
"""

import sys

from delta_plugin.pipelines import delta_to_postgres, postgres_to_delta

url = sys.argv[1]
postgres_to_delta(url, "orders", table="orders", watermark_column="id").run()
result = delta_to_postgres("orders", url, table="orders_copy").run()
print(f"Copied {result['write'].materialization.rows} rows.")
